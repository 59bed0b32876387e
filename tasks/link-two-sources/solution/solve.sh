#!/bin/bash
set -e
gcc -o cube main.c power.c
