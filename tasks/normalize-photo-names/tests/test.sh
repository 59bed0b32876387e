#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }

(
  set -e
  same "$(files_in photos)" 'beach_day.jpg dog.jpg map.png old_town_at_night.jpg why.jpeg_matters.txt'
  same "$(cat photos/* | paste -sd ' ')" 'beach dog map town essay'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
