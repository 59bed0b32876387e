#!/bin/bash
# Type-checks the Python source against the real packages that it imports, and lints it.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-harbor.sh
PATH=$PWD/.tools/harbor/bin:$PATH
pip install --quiet --no-compile --root-user-action ignore mypy==2.5.0 ruff==0.17.8 gepa==0.1.4 gguf==0.19.0
mapfile -t files < <(git ls-files '*.py' ':!tasks' ':!tests')
ruff check --no-cache "${files[@]}"
mypy --strict --follow-untyped-imports --scripts-are-modules --cache-dir .tools/mypy "${files[@]}"
