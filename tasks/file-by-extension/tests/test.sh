#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# holds FILE LINE...: these lines, ignoring trailing blanks.
holds() {
  test -f "$1"
  same "$(sed 's/[[:space:]]*$//' "./$1")" "$(printf '%s\n' "${@:2}")"
}
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }

(
  set -e
  same "$(files_in downloads)" 'ogg/song.ogg other/CHANGES pdf/lease.pdf pdf/menu.pdf txt/notes.v2.txt txt/todo.txt'
  for path in downloads/*/*; do holds "$path" "${path##*/}"; done
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
