#!/bin/bash
set -e
awk '$2 > 20' parcels.txt >heavy.txt
