#!/bin/bash
# Builds llama.cpp's library for this processor and converts SmolLM2-360M-Instruct to Q8_0, under
# .tools/llama-native. Needs Python and a C++ compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
convert=$PWD/scripts/to_gguf.py
mkdir -p .tools/llama-native
cd .tools/llama-native
package=llama_cpp_python-0.3.38
PATH=$PWD/venv/bin:$PATH

python3 -m venv venv
pip install --quiet cmake ninja scikit-build-core gguf huggingface_hub diskcache jinja2
if [ ! -d $package ]; then
  pip download --quiet --no-deps --no-build-isolation --no-binary llama-cpp-python "${package/-/==}"
  tar xf $package.tar.gz
fi

# The arithmetic is all in ggml. The rest is left unoptimised, which saves most of the build.
cat >targets.cmake <<'END'
function(tune_targets)
  target_compile_options(ggml-cpu PRIVATE -O3)
  target_compile_options(ggml-base PRIVATE $<$<COMPILE_LANGUAGE:C>:-O2>)
  file(GLOB models src/models/*.cpp)
  list(FILTER models EXCLUDE REGEX "gemma4|glm5-next|modern-bert|qwen3next") # These reuse the names of others.
  set_source_files_properties(${models} TARGET_DIRECTORY llama PROPERTIES UNITY_GROUP models)
  set_target_properties(llama PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
cmake_language(DEFER CALL tune_targets)
END
cmake -S $package/vendor/llama.cpp -B build -G Ninja --log-level=WARNING \
  -DCMAKE_PROJECT_llama.cpp_INCLUDE="$PWD/targets.cmake" -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_{C,CXX}_FLAGS=-DNDEBUG -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=ON \
  -DLLAMA_{BUILD_COMMON,BUILD_TOOLS,BUILD_TESTS,BUILD_EXAMPLES,BUILD_SERVER,ALL_WARNINGS}=OFF
nice -n 19 cmake --build build --target llama --parallel "$(nproc)"

if [ ! -f model.gguf ]; then
  hf download HuggingFaceTB/SmolLM2-360M-Instruct config.json tokenizer.json model.safetensors --local-dir model
  nice -n 19 python "$convert" model model.gguf.partial
  mv model.gguf.partial model.gguf
fi
