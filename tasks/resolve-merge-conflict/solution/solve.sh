#!/bin/bash
set -e
git merge tuning || true
printf '%s\n' name=primary size=16 idle=120 >pool.conf
git commit -qam 'Merge tuning'
