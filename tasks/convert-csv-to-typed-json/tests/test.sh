#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
same_json() {
  python3 -I -c 'import json, sys; sys.exit(json.load(open(sys.argv[1])) != json.loads(sys.argv[2]))' "$1" "$2"
}

(
  set -e
  same_json plants.json '[{"name": "Bean, runner", "height_cm": 240, "edible": true},
    {"name": "Foxglove", "height_cm": 120, "edible": false},
    {"name": "Mint \"Spear\"", "height_cm": null, "edible": true}]'
  same "$(grep -Eo 'true|false' plants.json | wc -l)" 3
  unchanged plants.csv
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
