#!/bin/bash
set -e
sort -rn depths.txt >ordered.txt
