#!/bin/bash
set -e
git restore --source "$(git log -1 --format=%H -- docs/wiring.txt)^" docs/wiring.txt
