#!/bin/bash
set -e
gcc -shared -fPIC -o libarea.so area.c
