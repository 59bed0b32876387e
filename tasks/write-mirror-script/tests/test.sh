#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)
export PYTHONPYCACHEPREFIX=$scratch/cache

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }
run() { timeout -k 1 8 "$@" >"$scratch/out" 2>"$scratch/err"; }

(
  set -e
  script=$PWD/mirror.py
  cd "$scratch"
  mkdir -p s/empty s/was-file s/was-link d/was-folder/deep d/extra outside
  echo keep >outside/keep
  echo new >s/twin; echo old >d/twin
  echo same >s/steady; echo same >d/steady; chmod 750 s/steady
  echo a >s/.hidden; echo b >s/was-folder; echo c >'s/was-file/two words'; echo e >s/was-link/inner
  echo f >d/was-file; echo g >d/.stale; echo h >d/extra/file
  ln -s nowhere s/broken; ln -s was-file s/shortcut; ln -s twin d/shortcut
  ln -s ../outside d/was-link; ln -s ../outside d/stale-link
  touch -d 2001-01-01 s/twin d/twin d/steady
  snapshot() (
    cd "$1"
    find . -type f -printf '%p %m\n' -exec sha256sum {} \; -o -printf '%p %y %l\n' | sort
  )
  expected=$(snapshot s)
  steady=$(stat -c '%i %Y' d/steady)
  run python3 "$script" s d
  run python3 "$script" s fresh
  for tree in s d fresh; do same "$(snapshot "$tree")" "$expected"; done
  same "$(stat -c '%i %Y' d/steady)" "$steady"
  same "$(files_in outside)" keep
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
