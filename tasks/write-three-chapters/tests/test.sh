#!/bin/bash
export LC_ALL=C

(
  set -e
  python3 -I /tests/prose.py 300 chapters/{1,2,3}.md
  for chapter in chapters/{1,2,3}.md; do grep -qi keeper "$chapter"; done
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
