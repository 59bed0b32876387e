#!/bin/bash
set -e
cat >Makefile <<'MAKE'
CC = gcc
CFLAGS = -Isrc -Ibuild -MMD -MP
OBJECTS = build/main.o build/lookup.o build/pad.o

build/palette: $(OBJECTS)
	$(CC) -o $@ $(OBJECTS)

build/%.o: src/%.c | build
	$(CC) $(CFLAGS) -c -o $@ $<

build/lookup.o: build/colors.h

build/colors.h: colors.txt gen.sh | build
	bash gen.sh colors.txt > $@

build:
	mkdir -p build

clean:
	rm -rf build

.PHONY: clean
.DELETE_ON_ERROR:
-include $(OBJECTS:.o=.d)
MAKE
