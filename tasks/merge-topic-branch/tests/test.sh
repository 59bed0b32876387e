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
  git merge-base --is-ancestor 1f2ee6fef69d66911bf7a4ec6025f5c17b048705 refs/heads/main
  holds footer.txt 'contact us'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
