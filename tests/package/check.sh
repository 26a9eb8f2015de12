#!/usr/bin/env bash
# Builds and runs a consumer outside the checkout by each route: installed, from CPack's archive, and
# fetched with git. Checks the headers and exports too. It needs nvcc; run scripts/build.sh first.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/tests/package" consumer
export PATH=$PATH:/usr/local/cuda/bin

quietly() { "$@" >log 2>&1 || { cat log; return 1; }; }

# usage: consume NAME COMPONENT [-DOPTION=VALUE...]
consume() {
  echo "$1"
  quietly cmake -S consumer -B "$1.build" -DCOMPONENT="$2" "${@:3}"
  quietly cmake --build "$1.build" --parallel "$(nproc)"
  "$1.build/consumer"
}

# Only tenure::table may look for these.
without_table=(-DCMAKE_DISABLE_FIND_PACKAGE_{TenureCsv,ICU}"=ON")
# tenure::memory must not even look for these.
without=("${without_table[@]}")
for package in Boost CLI11 fmt nlohmann_json OpenMP TenureOpenBLAS ZLIB; do
  without+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
done

quietly cmake --install "$root/build" --prefix installed
consume installed-memory memory -DCMAKE_PREFIX_PATH="$work/installed" "${without[@]}"
consume installed-io io -DCMAKE_PREFIX_PATH="$work/installed" "${without_table[@]}"
installed/bin/tenure inspect model.entity
cp "$root/tests/promises/0.1.0/stored/classes.entity" .
consume installed-table table -DCMAKE_PREFIX_PATH="$work/installed"
consume installed-cuda memory -DCMAKE_PREFIX_PATH="$work/installed" -DSOURCE=uses_cuda.cu
if [[ -e installed/include/tenure/distributed ]] && command -v mpirun >/dev/null; then
  consume installed-distributed distributed -DCMAKE_PREFIX_PATH="$work/installed"
fi
"$root/scripts/install.sh" clang
consumer/surface.sh installed

quietly cpack --config "$root/build/CPackConfig.cmake" -B archive
mkdir unpacked
tar -xf archive/tenure-*.tar.gz -C unpacked --strip-components 1
consume archive memory -DCMAKE_PREFIX_PATH="$work/unpacked" "${without[@]}"

# A repository of the files as they are now, committed or not.
git init --quiet --initial-branch main repository
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --files-from - --ignore-failed-read -cf - | tar -C repository -xf -
git -C repository add .
git -C repository -c user.name=check -c user.email=check@example.invalid commit --quiet -m Snapshot
consume fetched memory -DTENURE_URL="file://$work/repository" "${without[@]}"

echo "memory alone"
quietly cmake -S repository -B alone -DTENURE_COMPONENTS=memory "${without[@]}"
