#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }

(
  set -e
  history() { git log --reverse --format=%s "$1" | paste -sd ,; }
  contents() { git grep '' "$1" | cut -d: -f2- | paste -sd ' '; }
  same "$(history main)" 'Start app,Add reports,Add rates,Polish app'
  same "$(history billing)" 'Start app,Add reports,Add rates,Add billing'
  same "$(git rev-parse 'v1^{commit}')" "$(git rev-parse main~2)"
  same "$(git rev-parse billing~1)" "$(git rev-parse main~1)"
  same "$(git rev-list --all --count)" 5
  rates='data/rates.csv:plan,price data/rates.csv:gold,9'
  same "$(contents main~3)" app.txt:one
  same "$(contents main~2)" app.txt:two
  same "$(contents main~1)" "app.txt:two $rates"
  same "$(contents main)" "app.txt:three $rates"
  same "$(contents billing)" "app.txt:two billing.txt:invoices $rates"
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
