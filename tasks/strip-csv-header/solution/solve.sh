#!/bin/bash
set -e
tail -n +2 rainfall.csv >rows.csv
