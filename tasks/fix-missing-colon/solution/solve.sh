#!/bin/bash
set -e
sed -i '1s/$/:/' parity.py
