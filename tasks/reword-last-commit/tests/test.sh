#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  same "$(git log --format=%s)" $'Add license\nAdd readme'
  same "$(git rev-parse 'HEAD^{tree}')" e02b5b88ed0a1aa247f74aadcdc1198e75f94455
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
