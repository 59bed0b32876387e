#!/bin/bash
set -e
gcc -o hypot hypot.c -lm
