#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }

(
  set -e
  same "$(files_in scans)" 'a.txt b.txt d.txt g.txt'
  unchanged scans/a.txt scans/b.txt scans/d.txt scans/g.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
