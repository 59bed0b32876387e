#!/bin/bash
# Type-checks the TypeScript source against real Pi's types, and lints it.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-node.sh
PATH=$PWD/.tools/node/bin:$PWD/.tools/npm/node_modules/.bin:$PATH
tsc --project tsconfig.json
git ls-files -z '*.ts' ':!tasks' ':!tests' | xargs -0 oxlint --deny-warnings
