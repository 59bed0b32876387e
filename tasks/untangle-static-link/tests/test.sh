#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}
fails() { if run "$@"; then echo "should have failed: $*"; return 1; fi; }

(
  set -e
  unchanged main.c
  same "$(grep -Ec '^[^#]*(muldefs|allow-multiple|unresolved-symbols|noinhibit)' Makefile)" 0
  find . \( -name '*.o' -o -name '*.a' -o -name report \) -delete
  run make
  prints 'total=19 calls=4' ./report 3
  prints 'total=406 calls=11' ./report 10
  ar t libcore.a | grep -q root
  ar t libfmt.a | grep -q weight
  # A program that is linked from the libraries cannot be built once they are empty.
  for library in libcore.a libfmt.a; do echo '!<arch>' >"$library"; done
  rm report
  fails make -o libcore.a -o libfmt.a
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
