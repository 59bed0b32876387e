#!/bin/bash
set -e
for commit in $(git fsck --unreachable | awk '$2 == "commit" { print $3 }'); do
  if git grep -q '^Status: approved$' "$commit" -- chapters/3.txt && [ "$(git show "$commit:refs.txt" | wc -l)" = 4 ]; then
    git branch thesis "$commit"
  fi
done
git merge thesis || true
sed -i '/^[<=>]\{7\}/d' refs.txt
git commit -qam 'Merge thesis'
