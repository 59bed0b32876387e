#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  same "$(git diff --cached --name-only)" recipe.txt
  same "$(git show :recipe.txt)" 'flour, water, salt'
  same "$(git rev-parse HEAD)" 677a9fb687b9ca05876c1ddb8956a9ea1aa8be1b
  unchanged scratch.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
