#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# holds FILE LINE...: these lines, ignoring trailing blanks.
holds() {
  test -f "$1"
  same "$(sed 's/[[:space:]]*$//' "./$1")" "$(printf '%s\n' "${@:2}")"
}
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  holds docs/wiring.txt 'red to pin 2' 'black to pin 6'
  unchanged README.md parts.txt
  git merge-base --is-ancestor 32c75d5481323e9f0bf628ee526755f1bf049ead HEAD
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
