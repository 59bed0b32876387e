#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  same "$(git for-each-ref --format='%(refname:short)' refs/heads)" $'main\nstable'
  same "$(git rev-parse main)" cbbae8a2749b95f5326d627ca576b2d1e122ada2
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
