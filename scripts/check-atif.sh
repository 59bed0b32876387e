#!/bin/bash
# Runs trials, exports them with `evolve trace --atif`, and checks them with Harbor's validator.
# Installs Harbor under .tools/ with micromamba, unless EVOLVE_TEST_HARBOR_PYTHON names a Python that has it.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -z "${EVOLVE_TEST_HARBOR_PYTHON:-}" ]; then
  prefix=$PWD/.tools/harbor
  export EVOLVE_TEST_HARBOR_PYTHON=$prefix/bin/python
  if [ ! -x "$prefix/bin/harbor" ]; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge python=3.12 pip
    "$prefix/bin/python" -m pip install --quiet harbor==0.26.0
  fi
fi

export HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True
cargo test --test it model::binary::harbors_validator -- --ignored
