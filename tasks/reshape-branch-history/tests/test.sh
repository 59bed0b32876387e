#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  same "$(git rev-parse main)" 5c5f8dd1a616c03cd7b3a2b6c8bae6088c46e1eb
  same "$(git rev-parse search~3)" 5c5f8dd1a616c03cd7b3a2b6c8bae6088c46e1eb
  same "$(git log --reverse --format=%s --name-only main..search | grep . | paste -sd ,)" \
    'Add indexer,indexer.py,Add query parser,query.py,Enable search,features.conf'
  same "$(git show search:indexer.py | grep .)" $'def index(text):\n    return text.lower().split()'
  same "$(git show search:query.py | grep .)" $'def parse(query):\n    return query.split("+")\nMAX_TERMS = 8'
  same "$(git show search:features.conf)" $'export=on\nsearch=on\ntheme=light'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
