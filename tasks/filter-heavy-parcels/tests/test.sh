#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# lists FILE LINE...: these lines, in any order.
lists() {
  test -f "$1"
  same "$(sed 's/[[:space:]]*$//; /^$/d' "./$1" | sort)" "$(printf '%s\n' "${@:2}" | sort)"
}
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  lists heavy.txt 'B2 35' 'D4 104'
  unchanged parcels.txt
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
