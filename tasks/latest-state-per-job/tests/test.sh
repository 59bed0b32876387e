#!/bin/bash
export LC_ALL=C

unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }
same_json() {
  python3 -I -c 'import json, sys; sys.exit(json.load(open(sys.argv[1])) != json.loads(sys.argv[2]))' "$1" "$2"
}

(
  set -e
  same_json states.json '{"backup": "done", "index": "failed", "mail": "queued"}'
  unchanged events.jsonl
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
