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
  same "$(cat calc.py lexer.py grammar.py | grep -Ec '^[^#]*\b(eval|exec)\(')" 0
  gives() { prints "$2" python3 calc.py "$1"; }
  gives '20-5-3' 12
  gives '2 ^ 3 ^ 2' 512
  gives '-3^2 + (-3)^2 * 2' 9
  gives '4 * --5' 20
  gives '-7/2' -3
  gives '100/7/-2' -7
  gives '(10^30+7)/10^5' 10000000000000000000000000
  for bad in '2 $+ 3' '(1+2' '1+2)' '3 4' '5*' '' '1/(2-2)'; do
    exits 1 python3 calc.py "$bad"
    same "$(cat "$scratch/out")" error
  done
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
