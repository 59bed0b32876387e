#!/bin/bash
export LC_ALL=C
scratch=$(mktemp -d)

unchanged() { for name; do cmp "./$name" "/tests/original/$name"; done; }

(
  set -e
  gzip -t docs.tar.gz
  tar -xzf docs.tar.gz -C "$scratch"
  for page in install.md faq.md; do
    cmp "$(find "$scratch" -name "$page")" /tests/original/docs/"$page"
  done
  unchanged docs/install.md docs/faq.md
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
