#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}

(
  set -e
  mkdir "$scratch/in box" "$scratch/none"
  echo one >"$scratch/in box/to  do.txt"
  touch "$scratch/in box/b.txt" "$scratch/in box/c.md"
  prints 'copied 2' bash collect.sh "$scratch/in box" "$scratch/out box/new"
  same "$(files_in "$scratch/out box/new")" 'b.txt to  do.txt'
  same "$(cat "$scratch/out box/new/to  do.txt" "$scratch/in box/to  do.txt")" $'one\none'
  prints 'copied 0' bash collect.sh "$scratch/none" "$scratch/unused"
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
