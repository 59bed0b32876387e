PREFIX ?= dist

stamp: stamp.c
	gcc -o $@ $<
