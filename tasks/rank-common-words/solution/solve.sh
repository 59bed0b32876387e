#!/bin/bash
set -e
tr -cs 'A-Za-z' '\n' <speech.txt | tr A-Z a-z | sort | uniq -c | sort -rn | awk 'NR <= 3 { print $2, $1 }' >top.txt
