#!/bin/bash
export LC_ALL=C

gone() { for name; do test ! -e "$name"; test ! -L "$name"; done; }

(
  set -e
  cmp final.txt /tests/original/draft.txt
  gone draft.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
