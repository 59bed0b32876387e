#!/bin/bash
set -e
old=$(git rev-parse search)
git reset -q --hard main
git show "$old:indexer.py" >indexer.py
git add indexer.py
git commit -qm 'Add indexer'
git show "$old:query.py" | grep -v DEBUG >query.py
git add query.py
git commit -qm 'Add query parser'
sed -i s/search=off/search=on/ features.conf
git commit -qam 'Enable search'
