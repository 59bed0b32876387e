#!/bin/bash
set -e
cd downloads
for name in *; do
  case $name in *.*) folder=${name##*.} ;; *) folder=other ;; esac
  mkdir -p "$folder"
  mv "$name" "$folder/"
done
