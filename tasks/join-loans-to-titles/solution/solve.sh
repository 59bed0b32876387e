#!/bin/bash
set -e
awk -F, 'NR == FNR { title[$1] = $2; next } FNR == 1 { print "loan,title"; next } { print $1 "," ($3 in title ? title[$3] : "unknown") }' books.csv loans.csv >report.csv
