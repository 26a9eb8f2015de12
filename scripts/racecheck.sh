#!/usr/bin/env bash
# Runs the GPU cases of the built losses, thin products, tables and fused paths, whose kernels use
# shared memory, under compute-sanitizer's racecheck.
#
# usage: scripts/racecheck.sh [BUILD_FOLDER]
set -euo pipefail
build=${1:-$(dirname "$0")/../build}
export TENURE_REQUIRE_GPU=1 PATH=$PATH:/usr/local/cuda/bin

# It runs out of time or memory on the large and the many random cases. One of those that remain
# plans for a tiny GPU, and so reaches every kind of plan with little data.
compute-sanitizer --tool racecheck --error-exitcode 1 "$build/tests/loss_test" --run_test=@cuda \
  --run_test='!*_shapes' --run_test='!loss_kernels/huge_*,few_rows_*,many_rows_*' \
  --run_test='!linear/huge_*,random_*,skipped_*'
compute-sanitizer --tool racecheck --error-exitcode 1 "$build/tests/nn_test" \
  --run_test='fused/every_kernel_*' --run_test='narrow/every_call_*' \
  --run_test='products/small_*,thin_*' --run_test='encodings/every_call_*' \
  --run_test='tables/small_*'
