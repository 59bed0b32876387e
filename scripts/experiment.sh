#!/bin/bash
# The experiment of docs/experiment.md, in the project folder DIR. Run it again to go on after a stop.
# With `hold`, it stops before Test is opened.
set -euo pipefail

if [ $# -lt 1 ]; then
  echo "usage: $0 DIR [hold]" >&2
  exit 2
fi
kept=$(realpath "$(dirname "$0")/../experiment")
if [ ! -f "$1/evolve.toml" ]; then
  evolve init "$1"
  cp "$kept/tasks.txt" "$1/tasks/experiment.txt"
  cp "$kept/evolve.toml" "$1/evolve.toml"
fi
cd "$1"
mkdir -p results

# step NAME ARGUMENT...: runs evolve once, and keeps what it printed.
step() {
  [ -f "results/$1.txt" ] && return
  evolve "${@:2}" --yes | tee "results/$1.part"
  mv "results/$1.part" "results/$1.txt"
}

step triage triage --subset experiment
for phase in A B C; do
  step "library-$phase" cycle --phase $phase --cycles 10 --subset experiment
done

# Each is named NUMBER-PHASE.model-written.md.
shopt -s nullglob
for proposal in "$kept"/proposals/*.model-written.md; do
  name=$(basename "$proposal" .model-written.md)
  step "proposal-$name" cycle --phase "${name#*-}" --block "$proposal"
done
[ "${2:-}" = hold ] && exit

step test test open
step matched-budget compare bare best --split test --matched-budget
step transfer compare bare best --split test --model 1.7B
evolve report
evolve status
