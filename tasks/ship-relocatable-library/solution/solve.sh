#!/bin/bash
set -e
echo '{ global: tally_add; tally_total; local: *; };' >exports.map
cat >Makefile <<'MAKE'
dist/bin/tally: src/main.c dist/lib/libtally.so.2.1
	mkdir -p $(@D)
	gcc -o $@ $< -Ldist/lib -ltally -Wl,-rpath,'$$ORIGIN/../lib'

dist/lib/libtally.so.2.1: src/tally.c src/digits.c exports.map
	mkdir -p $(@D)
	gcc -shared -fPIC -o $@ $(filter %.c,$^) -Wl,-soname,libtally.so.2,--version-script=exports.map
	ln -sf libtally.so.2.1 $(@D)/libtally.so.2
	ln -sf libtally.so.2 $(@D)/libtally.so
MAKE
make
