#!/bin/bash
set -e
gcc -S twice.c
