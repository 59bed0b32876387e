#!/bin/bash
export LC_ALL=C

(
  set -e
  test -d reports
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
