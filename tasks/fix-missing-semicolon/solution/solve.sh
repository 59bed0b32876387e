#!/bin/bash
set -e
sed -i '4s/$/;/' answer.c
