#!/bin/bash
echo '#define COLORS \'
while read -r name code; do
  [ -n "$code" ] || { echo "no code for $name" >&2; exit 1; }
  echo "  {\"$name\", $code}, \\"
done <"$1"
echo
