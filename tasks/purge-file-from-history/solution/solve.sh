#!/bin/bash
set -e
export FILTER_BRANCH_SQUELCH_WARNING=1
git filter-branch --prune-empty --tag-name-filter cat \
  --index-filter 'git rm -q --cached --ignore-unmatch export.csv data/people.csv' -- --all
git for-each-ref --format='delete %(refname)' refs/original | git update-ref --stdin
