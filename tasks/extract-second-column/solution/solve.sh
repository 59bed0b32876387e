#!/bin/bash
set -e
cut -d, -f2 stock.csv >items.txt
