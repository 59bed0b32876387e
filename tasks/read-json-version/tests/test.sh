#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# says FILE TEXT: these words, however they are spaced.
says() {
  test -f "$1"
  same "$(tr -s '[:space:]' ' ' <"$1" | sed 's/^ //; s/ $//')" "$2"
}
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  says version.txt 3.7.1
  unchanged manifest.json
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
