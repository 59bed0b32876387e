#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)
export PYTHONPYCACHEPREFIX=$scratch/cache

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}
fails() { if run "$@"; then echo "should have failed: $*"; return 1; fi; }
compiled() { same "$(head -c 4 "$1")" $'\177ELF'; }

(
  set -e
  unchanged src/tally.h src/tally.c src/digits.c src/main.c
  rm -rf dist
  run make
  mv dist "$scratch/moved"
  cd "$scratch"
  for link in moved/lib/libtally.so moved/lib/libtally.so.2; do
    test -L "$link"
    test "$link" -ef moved/lib/libtally.so.2.1
  done
  compiled moved/bin/tally
  prints 'True True False False' python3 -I -c '
import ctypes
library = ctypes.CDLL("moved/lib/libtally.so.2.1")
print(*[hasattr(library, name) for name in ("tally_add", "tally_total", "tally_state", "digit_sum")])'
  # With only the soname left, the program runs; without it, it cannot.
  rm moved/lib/libtally.so moved/lib/libtally.so.2
  mv moved/lib/libtally.so.2.1 moved/lib/libtally.so.2
  prints 29 moved/bin/tally 487 55
  rm moved/lib/libtally.so.2
  fails moved/bin/tally 1
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
