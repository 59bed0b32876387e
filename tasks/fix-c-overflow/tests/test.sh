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
  run gcc -o "$scratch/mean" mean.c -lm
  prints 4.67 "$scratch/mean" <<<'3 4 7'
  prints -2.50 "$scratch/mean" <<<'-1 -4'
  prints 2000000002.50 "$scratch/mean" <<<'2000000001 2000000004'
  prints 0.00 "$scratch/mean" </dev/null
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
