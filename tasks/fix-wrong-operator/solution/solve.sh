#!/bin/bash
set -e
sed -i 's/a - b/a + b/' calc.py
