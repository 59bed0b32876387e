#!/bin/bash
set -e
sort -n scores.txt | tail -n 1 >highest.txt
