#!/bin/bash
set -e
wc -c <payload.dat >size.txt
