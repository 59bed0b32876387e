#!/bin/bash
export LC_ALL=C

(
  set -e
  git merge-base --is-ancestor 223fb6803c8c5bc79573c31cdb66343cce7b9028 refs/heads/feature
  git rev-parse --verify refs/heads/main
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
