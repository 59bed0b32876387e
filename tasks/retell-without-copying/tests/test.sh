#!/bin/bash
export LC_ALL=C

(
  set -e
  python3 -I /tests/prose.py 100 retold.txt -- /tests/source.txt
  grep -qi miller retold.txt
  grep -qi bridge retold.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
