#!/bin/bash
# Type-checks the TypeScript source against real Pi's types and the browser's, and lints it.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-node.sh
PATH=$PWD/.tools/node/bin:$PWD/.tools/npm/node_modules/.bin:$PATH
tsc --project tsconfig.json
tsc --project src/report/page/tsconfig.json
git ls-files -z '*.ts' ':!tasks' ':!tests' | xargs -0 oxlint --deny-warnings
