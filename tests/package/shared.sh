#!/usr/bin/env bash
# Installs a build of shared libraries, and runs its trainer and an outside project from there.
#
# usage: shared.sh BUILD_FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$PATH:/usr/local/cuda/bin

"$build/bin/ownership"
cmake --install "$build" --prefix installed >/dev/null
cmake -S "$here" -B consumer -DCOMPONENT=io -DCMAKE_PREFIX_PATH="$work/installed" >/dev/null
cmake --build consumer
consumer/consumer
installed/bin/tenure inspect model.entity
libraries=$(ldd installed/bin/tenure)
[[ $libraries == *"$work/installed"*libtenure_nn.so* && $libraries != *libcublas* ]] ||
  { echo "The trainer loads the wrong libraries: $libraries" >&2; exit 1; }
