#!/bin/bash
export LC_ALL=C

unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  unchanged settings.ini
  cmp settings.ini.bak /tests/original/settings.ini
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
