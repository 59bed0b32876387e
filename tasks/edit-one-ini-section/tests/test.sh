#!/bin/bash
export LC_ALL=C

(
  set -e
  python3 -I /tests/check.py
  grep -q '^; Shared by all workers' service.ini
  grep -q '^; Seconds' service.ini
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
