#!/bin/sh
# Runs the gate benchmark beside the real GEPA package. Arguments go to the benchmark; try --help.
set -eu
cd "$(dirname "$0")/.."

[ -x .tools/gepa/bin/pip ] || python3 -m venv .tools/gepa
.tools/gepa/bin/pip install --quiet --disable-pip-version-check gepa==0.1.4

# Only this crate's code is hot, so its dependencies need no second, optimised build.
exec cargo bench --bench gate --profile dev --config profile.dev.package.evolve.opt-level=3 \
    -- --python .tools/gepa/bin/python "$@"
