#!/bin/bash
set -e
awk '{ sum += $1 } END { print sum }' numbers.txt >sum.txt
