#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  same "$(git rev-parse refs/heads/thesis)" e34205779df426d2e714a211049e1b3065e16894
  git merge-base --is-ancestor refs/heads/thesis main
  git merge-base --is-ancestor 8972d51fe61185d314c7db25c3b9249efc4aa23d main
  same "$(git show main:refs.txt)" "$(printf 'source %s\n' A M B C D)"
  same "$(git diff --name-only refs/heads/thesis main)" $'refs.txt\ntitle.txt'
  same "$(git show main:title.txt)" 'On Tides'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
