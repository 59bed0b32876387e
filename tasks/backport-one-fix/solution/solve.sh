#!/bin/bash
set -e
git switch -q release
git cherry-pick "$(git log main --format=%H --grep 'Fix tax rate')"
