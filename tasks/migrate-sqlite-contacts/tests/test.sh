#!/bin/bash
export LC_ALL=C

(
  set -e
  timeout 10 python3 -I /tests/check.py
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
