#!/bin/bash
set -e
sed -i 's/int sum/long long sum/; s|sum / count|count ? (double)sum / count : 0|' mean.c
