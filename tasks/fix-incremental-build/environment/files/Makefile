CC = gcc
CFLAGS = -Isrc -Ibuild
OBJECTS = build/main.o build/lookup.o build/pad.o

build/palette: build/colors.h $(OBJECTS)
	$(CC) -o $@ $(OBJECTS)

build/%.o: src/%.c build
	$(CC) $(CFLAGS) -c -o $@ $<

build/colors.h:
	bash gen.sh colors.txt > $@

build:
	mkdir build

clean:
	rm -rf build
