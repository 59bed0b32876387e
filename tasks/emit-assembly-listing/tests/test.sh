#!/bin/bash
export LC_ALL=C

(
  set -e
  grep -q "^twice:" twice.s
  gcc -c -o /dev/null twice.s
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
