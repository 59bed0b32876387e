#!/bin/bash
set -e
cp "$(grep -rl lighthouse letters)" found.txt
