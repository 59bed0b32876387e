#!/bin/bash
# Type-checks the stock blocks and the extension host against real Pi's types, and lints them.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-node.sh
PATH=$PWD/.tools/node/bin:$PWD/.tools/npm/node_modules/.bin:$PATH
tsc --project tsconfig.json
oxlint --deny-warnings harness src
