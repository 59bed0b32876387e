#!/bin/bash
set -e
paste -sd, colours.txt >joined.txt
