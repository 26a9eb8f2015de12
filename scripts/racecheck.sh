#!/usr/bin/env bash
# Runs the GPU cases of the built loss tests, whose kernels use shared memory, under
# compute-sanitizer's racecheck.
#
# usage: scripts/racecheck.sh [BUILD_FOLDER]
set -euo pipefail
build=${1:-$(dirname "$0")/../build}
export TENURE_REQUIRE_GPU=1 PATH=$PATH:/usr/local/cuda/bin

# The cases on gigabytes are too slow for it.
compute-sanitizer --tool racecheck --error-exitcode 1 "$build/tests/loss_test" \
  --run_test=@cuda --run_test='!*/huge_arrays_*'
