#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  same "$(git rev-parse main)" e8a0e046c61488ac0fb15c33787964ca4c408717
  git merge-base --is-ancestor d9649c840fa21a467e8ae51df2eb7da4980eb49c release
  same "$(git diff --name-only d9649c840fa21a467e8ae51df2eb7da4980eb49c release)" tax.txt
  same "$(git show release:tax.txt)" rate=0.20
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
