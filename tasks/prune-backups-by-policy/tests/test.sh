#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }

(
  set -e
  kept=(
    shop-2023-01-25.dump shop-2024-01-09.dump shop-2024-01-11.dump.part shop-2024-01-20.dump
    shop-2024-02-{02,21,27}.dump shop-eu-2024-01-15.dump shop-eu-2024-02-{03,10,12,13}.dump
    shop-latest.dump wiki-2023-12-31.dump
  )
  same "$(files_in store)" "${kept[*]}"
  same "$(cd store && cat "${kept[@]}" | cksum)" '967369650 341'
  unchanged POLICY.txt holds.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
