#!/bin/bash
set -e
cd photos
for name in *; do
  new=$(printf '%s\n' "$name" | tr 'A-Z ' 'a-z_' | sed 's/\.jpeg$/.jpg/')
  [ "$name" = "$new" ] || mv "$name" "$new"
done
