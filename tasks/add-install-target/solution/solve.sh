#!/bin/bash
set -e
cat >>Makefile <<'MAKE'

.PHONY: install
install: stamp
	mkdir -p $(PREFIX)/bin $(PREFIX)/etc
	cp stamp $(PREFIX)/bin/
	cp stamp.conf $(PREFIX)/etc/
MAKE
