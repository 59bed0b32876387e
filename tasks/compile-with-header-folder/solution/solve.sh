#!/bin/bash
set -e
gcc -Iinclude -o boxes boxes.c
