#!/bin/bash
# Installs the pinned Harbor in .tools/harbor, unless it is there. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=$PWD/.tools/harbor
[ -x "$prefix/bin/pip" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge python=3.12 pip >&2
"$prefix/bin/pip" install --quiet --no-compile --root-user-action ignore harbor==0.26.0 >&2
