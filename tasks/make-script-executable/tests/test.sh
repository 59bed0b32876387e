#!/bin/bash
export LC_ALL=C

unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  test -x deploy.sh
  unchanged deploy.sh
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
