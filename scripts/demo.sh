#!/usr/bin/env bash
# Builds the trainer, trains a network on Fashion-MNIST on the best device, and checks the saved file.
# TENURE_DEMO_DATA names another folder in MNIST's layout.
#
# usage: scripts/demo.sh [--device auto|cpu|cuda[:N]] [--json]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

data=${TENURE_DEMO_DATA:-}
if [[ -z $data ]]; then
  "$root/scripts/install.sh" dataset-fashion-mnist
  data=/usr/share/datasets/fashion-mnist
fi
"$root/scripts/build.sh" -DTENURE_BUILD_SAMPLES=ON tenure_trainer tenure_ownership >&2

model=$root/build/fashion-mnist.entity
"$root/build/bin/tenure" train --data "$data" --out "$model" "$@"
echo "evaluating the saved file" >&2
"$root/build/bin/tenure" eval "$model" --data "$data" "$@"
