#!/bin/bash
set -e
gcc -c clamp.c
