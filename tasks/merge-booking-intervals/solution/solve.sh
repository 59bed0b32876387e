#!/bin/bash
set -e
sort -n bookings.txt | awk 'NR == 1 { from = $1; to = $2 } $1 > to { print from, to; from = $1 } $2 > to { to = $2 } END { print from, to }' >busy.txt
