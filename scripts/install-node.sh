#!/bin/bash
# Installs the pinned Node, ripgrep and fd in .tools/node, and the packages of package.json in .tools/npm.
# It does nothing when they are up to date. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

programs=(nodejs=26.10.0 ripgrep=15.2.0 fd-find=10.4.2)

if [ "$(cat .tools/node/pinned 2>/dev/null)" != "${programs[*]}" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing, and Node comes from conda-forge: see https://mamba.readthedocs.io" >&2
    exit 1
  fi
  rm -rf .tools/node
  micromamba create --quiet --yes --prefix "$PWD/.tools/node" --channel conda-forge "${programs[@]}" >&2
  echo "${programs[*]}" >.tools/node/pinned
fi

if ! cmp -s package.json .tools/npm/installed.json; then
  mkdir -p .tools/npm
  cp package.json .tools/npm/
  PATH=$PWD/.tools/node/bin:$PATH npm install --prefix .tools/npm --ignore-scripts --no-package-lock \
    --no-audit --no-fund --no-update-notifier --loglevel error >&2
  cp package.json .tools/npm/installed.json
fi
