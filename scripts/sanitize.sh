#!/usr/bin/env bash
# Runs the memory tests on the CPU back end under ASan with UBSan, and under TSan.
set -euo pipefail
cd "$(dirname "$0")/.."

# Some tests ask for a petabyte, and expect to be refused.
export ASAN_OPTIONS=allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1

for sanitizers in address,undefined thread; do
  folder=build/sanitize-${sanitizers%,*}
  cmake -S . -B "$folder" -DCMAKE_BUILD_TYPE=None -DTENURE_CUDA=OFF -DTENURE_COMPONENTS=memory \
    -DTENURE_BUILD_TESTS=ON -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
    -DCMAKE_CXX_FLAGS="-Og -g1 -fsanitize=$sanitizers -fno-sanitize-recover=all"
  cmake --build "$folder" --parallel "$(nproc)"
  # Older sanitizers cannot cope with the address randomisation of newer kernels.
  launcher=()
  if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
  "${launcher[@]}" ctest --test-dir "$folder" --output-on-failure --tests-regex '\.cpu$'
done
