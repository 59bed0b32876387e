#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# holds FILE LINE...: these lines, ignoring trailing blanks.
holds() {
  test -f "$1"
  same "$(sed 's/[[:space:]]*$//' "./$1")" "$(printf '%s\n' "${@:2}")"
}

(
  set -e
  holds diary.txt 'Sowed beans on 2023-03-14 and peas on 2023-04-02.' 'Used 1/2 a bag of compost.' 'First frost: 2023-11-09' 'Order seed by 2024-01-31.'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
