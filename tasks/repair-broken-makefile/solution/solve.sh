#!/bin/bash
set -e
sed -i 's/^    /\t/; s/(OBJECT)/(OBJECTS)/; s/= main.o/= main.o count.o/' Makefile
