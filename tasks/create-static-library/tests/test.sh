#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}

(
  set -e
  run ar t lib/libunits.a
  # Linking every member fails if one of them also defines main.
  run gcc -o "$scratch/probe" /tests/probe.c -Wl,--whole-archive lib/libunits.a -Wl,--no-whole-archive
  prints '84 540' "$scratch/probe"
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
