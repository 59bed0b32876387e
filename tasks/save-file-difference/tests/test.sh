#!/bin/bash
export LC_ALL=C

(
  set -e
  grep -q "^@@" change.diff
  grep -qx -- -milk change.diff
  grep -qx +lemon change.diff
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
