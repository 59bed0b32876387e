#!/bin/bash
set -e
sed -n 3p riddle.txt >line.txt
