#!/bin/bash
set -e
ls -S uploads | head -n 1 >largest.txt
