#!/bin/bash
export LC_ALL=C

(
  set -e
  test -f server.log
  test -z "$(cat server.log)"
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
