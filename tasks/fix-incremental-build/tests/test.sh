#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
gone() { for name; do test ! -e "$name"; test ! -L "$name"; done; }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}
fails() { if run "$@"; then echo "should have failed: $*"; return 1; fi; }
# Gives every file the same old time, so that make sees only later edits.
backdate() { find . -type f -exec touch -d '2001-01-01' {} +; }

(
  set -e
  unchanged gen.sh colors.txt src/main.c src/lookup.c src/pad.c src/lookup.h src/pad.h src/width.h
  rebuilt() { find build -name "$1" -type f -newermt 2002-01-01 -printf '%f\n' | sort | paste -sd ' '; }
  rm -rf build; run make -j8
  prints 002 build/palette green
  rm -rf build; run make
  backdate; run make
  same "$(rebuilt '*')" ''
  backdate; echo 'teal 47' >>colors.txt; run make
  same "$(rebuilt '*.o')" lookup.o
  backdate; echo '#define WIDTH 5' >src/width.h; run make
  same "$(rebuilt '*.o')" 'main.o pad.o'
  prints 00047 build/palette teal
  backdate; echo >>src/lookup.h; run make
  same "$(rebuilt '*.o')" 'lookup.o main.o'
  backdate; echo >>src/pad.c; run make
  same "$(rebuilt '*.o')" pad.o
  backdate; echo 'echo "/* end */"' >>gen.sh; run make
  same "$(rebuilt '*.o')" lookup.o
  backdate; echo mauve >>colors.txt
  fails make
  fails make
  touch clean; run make clean
  gone build
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
