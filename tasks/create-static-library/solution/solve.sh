#!/bin/bash
set -e
mkdir -p lib
gcc -c src/length.c src/time.c
ar rcs lib/libunits.a length.o time.o
