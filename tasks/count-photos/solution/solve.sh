#!/bin/bash
set -e
find album -name '*.jpg' | wc -l >count.txt
