#!/bin/bash
set -e
sed -i '1i import math' root.py
