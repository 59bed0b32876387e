#!/bin/bash
set -e
gcc -o hello hello.c
