#!/bin/bash
export LC_ALL=C

(
  set -e
  test -f var/cache/pages/ready
  test ! -s var/cache/pages/ready
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
