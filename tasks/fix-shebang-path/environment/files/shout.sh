#!/bin/bsah
echo "${1^^}!"
