#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)
export PYTHONPYCACHEPREFIX=$scratch/cache

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }
# prints TEXT COMMAND...: the command succeeds with this output.
prints() {
  run "${@:2}" || { cat "$scratch/err"; return 1; }
  same "$(sed 's/[[:space:]]*$//' "$scratch/out")" "$1"
}
# exits STATUS COMMAND...
exits() {
  local status=0
  run "${@:2}" || status=$?
  same "$status" "$1"
}

(
  set -e
  prints "$(printf '%s\n' 'a b;' 'url = "http://x/*y*/";' "q = '\"';" '' 'z = 6 / 2;' 'p = "dir\\";' '' \
    "e = \"a\\\"//b\"; c = '\\''; d;" 'end;')" python3 uncomment.py </tests/input.txt
  exits 2 python3 uncomment.py <<<'int kept; /* never closed'
  test ! -s "$scratch/out"
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
