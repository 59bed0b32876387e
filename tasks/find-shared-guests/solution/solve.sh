#!/bin/bash
set -e
comm -12 friday.txt sunday.txt >both.txt
