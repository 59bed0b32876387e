#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)
export PYTHONPYCACHEPREFIX=$scratch/cache

run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }

(
  set -e
  median_is() {
    run python3 median.py "${@:2}"
    grep -Eqx -- "$1" "$scratch/out"
  }
  median_is '30(\.0*)?' 200 4 30
  median_is '8\.50*' 12 5 1000 2
  median_is '-1\.250*' -1.25 -10 3
  median_is '7(\.0*)?' 7
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
