#!/bin/bash
# The comparisons of docs/strict.md, in the project folder DIR. Run it again to go on after a stop.
set -euo pipefail

[ $# = 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
if [ ! -f "$1/evolve.toml" ]; then
  evolve init "$1"
  grep -v '^#' "$1/tasks/quick.txt" | sed -n '1~2p' >"$1/tasks/half.txt"
  # Only turns and tokens are to bind, on any machine.
  sed -i '/^\[agent\]/,/^$/ s/^timeout_sec.*/timeout_sec = 3600/' "$1"/tasks/*/task.toml
  printf '[student]\nmodel = "1.7B"\n\n[run]\nconcurrency = 2\nturns = 18\ntokens = 1200\ntool_seconds = 20\n' >"$1/evolve.toml"
fi
cd "$1"

[ -f calibration.json ] || evolve calibrate
compare=(evolve compare bare bare --subset half --attempts 1 --yes)
"${compare[@]}" --agent native,strict
"${compare[@]}" --agent strict --race 1,3
"${compare[@]}" --agent native,strict --matched-budget=output
