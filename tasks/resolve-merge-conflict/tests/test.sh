#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  git merge-base --is-ancestor fbb9f5a5210b1e1735414c99c605dfb0e6a24b32 main
  git merge-base --is-ancestor 99cd0d2be78b1b672b95c04cacee85ece89d60e6 main
  same "$(git show main:pool.conf)" $'name=primary\nsize=16\nidle=120'
  same "$(git show main:tuning.txt)" 'Idle links are cheap.'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
