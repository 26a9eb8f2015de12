#!/usr/bin/env bash
# Runs the GPU cases of built tests under compute-sanitizer's memcheck.
#
# usage: scripts/memcheck.sh [BUILD_FOLDER]
set -euo pipefail
build=${1:-$(dirname "$0")/../build}
export TENURE_REQUIRE_GPU=1 PATH=$PATH:/usr/local/cuda/bin

memcheck() { compute-sanitizer --tool memcheck --leak-check full --error-exitcode 1 "$@"; }

# These cases make a CUDA call fail on purpose, which memcheck would count as an error.
provoking='*/*out_of_memory*,*refused*'
for program in "$build"/tests/*_test; do
  [[ $program != */promises_* ]] || continue # These are not Boost's, and have no cases to pick.
  echo "$program"
  if [[ $program == */memory_test ]]; then
    # One of its child processes is meant to touch an illegal address.
    memcheck --target-processes application-only "$program" --run_test=@cuda --run_test="!$provoking"
    memcheck --report-api-errors no "$program" --run_test="$provoking"
  else
    memcheck "$program" --run_test=@cuda
  fi
done
