#!/bin/bash
set -e
cat >median.py <<'PY'
import statistics
import sys

print(statistics.median(float(text) for text in sys.argv[1:]))
PY
