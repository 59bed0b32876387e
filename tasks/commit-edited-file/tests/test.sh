#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  same "$(git log -1 --format=%s)" 'Update hours'
  same "$(git show HEAD:hours.txt)" 'open 8 to 6'
  git merge-base --is-ancestor 11a923caf76f03288f5be0ad1419fcbbec451a54 HEAD
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
