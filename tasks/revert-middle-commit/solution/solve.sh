#!/bin/bash
set -e
git revert --no-edit "$(git log -1 --format=%H -- limits.conf)"
