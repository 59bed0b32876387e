#!/bin/bash
set -e
gcc -DDEBUG -o trace trace.c
