#!/bin/bash
# Tests the evolve binary against a real llama-server with SmolLM2-135M-Instruct. The first run installs
# conda-forge's llama.cpp and converts the model, under .tools/. Needs micromamba and Python.
set -euo pipefail
cd "$(dirname "$0")/.."

export EVOLVE_TEST_LLAMA_SERVER=$PWD/.tools/llama/bin/llama-server EVOLVE_TEST_GGUF=$PWD/.tools/smollm2.gguf

if [ ! -x "$EVOLVE_TEST_LLAMA_SERVER" ]; then
  micromamba create --quiet --yes --prefix "$PWD/.tools/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi

if [ ! -f "$EVOLVE_TEST_GGUF" ]; then
  python3 -m venv .tools/gguf
  .tools/gguf/bin/pip install --quiet gguf huggingface_hub
  .tools/gguf/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json tokenizer.json model.safetensors \
    --local-dir .tools/smollm2
  .tools/gguf/bin/python scripts/to_gguf.py .tools/smollm2 "$EVOLVE_TEST_GGUF.partial"
  mv "$EVOLVE_TEST_GGUF.partial" "$EVOLVE_TEST_GGUF"
fi

cargo test --test it model::llama_server -- --ignored --test-threads 1
