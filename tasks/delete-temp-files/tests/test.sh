#!/bin/bash
export LC_ALL=C

unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
gone() { for name; do test ! -e "$name"; test ! -L "$name"; done; }

(
  set -e
  gone upload.tmp render.tmp
  unchanged tmp-notes.txt index.html
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
