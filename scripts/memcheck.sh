#!/usr/bin/env bash
# Runs the GPU cases of built tests under compute-sanitizer's memcheck.
#
# usage: scripts/memcheck.sh [BUILD_FOLDER]
set -euo pipefail
here=$(dirname "$0")
build=${1:-$here/../build}
export TENURE_REQUIRE_GPU=1 PATH=$PATH:/usr/local/cuda/bin

memcheck() { compute-sanitizer --tool memcheck --leak-check full --error-exitcode 1 "$@"; }

# For cases that make a CUDA call fail on purpose.
despite_failed_calls=(--report-api-errors no)
with_nccl=(--suppressions "$here/nccl-suppressions.xml")

for program in "$build"/tests/*_test; do
  echo "$program"
  case ${program##*/} in
    promises_*) ;; # These are not Boost's, and have no cases to pick.
    memory_test)
      provoking='*/*out_of_memory*,*refused*,*callers_memory_is_pinned*,*in_a_debug_pool_on_cuda'
      # One of its child processes is meant to touch an illegal address.
      memcheck --target-processes application-only "$program" --run_test=@cuda --run_test="!$provoking"
      memcheck "${despite_failed_calls[@]}" "$program" --run_test="$provoking"
      ;;
    nn_test)
      provoking='beside_plain_cuda/an_error_*'
      memcheck "${despite_failed_calls[@]}" "$program" --run_test="$provoking"
      # The check of wgmma corrupts one of these kernels; docs/platforms.md says how.
      spilling='narrow/random_split_steps_*'
      memcheck --check-warpgroup-mma no "$program" --run_test="$spilling"
      # One case needs two kernels to run at once, which they do not under memcheck.
      memcheck "$program" --run_test=@cuda --run_test="!$provoking,a_small_step_does_not_wait_*" \
        --run_test="!$spilling"
      ;;
    distributed_test) memcheck "${with_nccl[@]}" "$program" --run_test=@cuda ;;
    samples_test)
      memcheck "$program" --run_test=@cuda --run_test='!under_mpirun'
      # NCCL leaks 4 bytes when it cannot start, as with several ranks on one GPU.
      compute-sanitizer --tool memcheck --error-exitcode 1 "${with_nccl[@]}" "$program" \
        --run_test='under_mpirun/*_on_cuda'
      ;;
    *) memcheck "$program" --run_test=@cuda ;;
  esac
done
