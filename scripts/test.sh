#!/usr/bin/env bash
# Builds Tenure and runs its tests on each device present.
# With TENURE_REQUIRE_GPU=1, the GPU cases fail where there is no GPU, instead of being skipped.
#
# usage: scripts/test.sh [-DOPTION=VALUE...]
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build.sh -DTENURE_BUILD_TESTS=ON "$@"
ctest --test-dir build --output-on-failure --no-tests=error
