#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
gone() { for name; do test ! -e "$name"; test ! -L "$name"; done; }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}
compiled() { same "$(head -c 4 "$1")" $'\177ELF'; }

(
  set -e
  rm -f stamp
  run make PREFIX="$scratch/unused"
  compiled stamp
  gone "$scratch/unused"
  rm stamp
  run make install PREFIX="$scratch/opt"
  prints '[paid]' "$scratch/opt/bin/stamp" paid
  cmp "$scratch/opt/etc/stamp.conf" /tests/original/stamp.conf
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
