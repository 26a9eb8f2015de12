#!/usr/bin/env bash
# Installs what is missing, and builds into build/. Without nvcc the build is for the CPU alone.
#
# usage: scripts/build.sh [-DOPTION=VALUE...] [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."

options=()
targets=()
for argument in "$@"; do
  if [[ $argument == -* ]]; then options+=("$argument"); else targets+=("$argument"); fi
done

scripts/install.sh cmake g++ libboost-test-dev libcli11-dev libdlpack-dev libfmt-dev \
  libmsgsl-dev libopenblas-openmp-dev libpng-dev ninja-build nlohmann-json3-dev zlib1g-dev

# NVIDIA's packages leave nvcc off the PATH.
export PATH=$PATH:/usr/local/cuda/bin
if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
cmake -S . -B build "${options[@]}"
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${targets[@]:-all}"
