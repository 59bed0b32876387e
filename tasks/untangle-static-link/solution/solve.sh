#!/bin/bash
set -e
sed -i 's/^int calls/extern &/; s/^inline/static &/' shared.h
printf '\nint calls;\n' >>core/total.c
sed -i -e 's|core/total.o|& core/root.o|' \
  -e 's/-L\. .*/main.o -L. -Wl,--start-group -lfmt -lcore -Wl,--end-group -lm/' Makefile
make
