#!/bin/bash
set -e
sed -i 's/range(1, n)/range(1, n + 1)/' counter.py
