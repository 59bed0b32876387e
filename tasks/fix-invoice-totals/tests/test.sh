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

(
  set -e
  totals() {
    printf '%s\n' item,kind,quantity,price "${@:2}" >"$scratch/order.csv"
    prints "$1" python3 -m invoice "$scratch/order.csv"
  }
  totals 28.50 a,food,7,3.00 a,food,3,3.00
  totals 88.00 a,food,50,2.00
  totals 9.00 a,food,11,1.00 a,food,-2,1.00
  totals 1.01 a,food,1,1.005
  totals 4.87 a,food,-1,0.125 b,FOOD,1,5.00
  totals 0.07 a,tool,1,0.02 b,tool,1,0.02 c,tool,1,0.02
  totals 1440000.60 'a,boat,1,"1,200,000.50"'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
