#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  same "$(stat -c %a public public/css public/tools public/tools/cron | sort -u)" 750
  same "$(stat -c %a public/index.html public/css/site.css public/tools/run.sh.txt | sort -u)" 640
  same "$(stat -c %a public/tools/cron/purge.sh)" 700
  unchanged public/index.html public/tools/cron/purge.sh
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
