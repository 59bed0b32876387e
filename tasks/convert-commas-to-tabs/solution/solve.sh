#!/bin/bash
set -e
tr , '\t' <tides.csv >tides.tsv
