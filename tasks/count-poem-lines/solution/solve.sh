#!/bin/bash
set -e
wc -l <poem.txt >count.txt
