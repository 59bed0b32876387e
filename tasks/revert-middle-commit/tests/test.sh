#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  git merge-base --is-ancestor 6ec801ec03510600ba533a8d7745ef1cf054a758 main
  same "$(git ls-tree --name-only main | paste -sd ' ')" 'help.txt limits.conf motd.txt'
  same "$(git show main:limits.conf main:motd.txt main:help.txt)" $'upload_mb=100\nWelcome back\nAsk at the desk'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
