#!/bin/bash
export LC_ALL=C

unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  grep -qiw 8d435bd4230b2d9766ebaebde528b7b8e6ca5be77617ee4cb312abe2df6d3d12 firmware.sha256
  unchanged firmware.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
