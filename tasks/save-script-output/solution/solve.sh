#!/bin/bash
set -e
python3 forecast.py 3 >forecast.txt
