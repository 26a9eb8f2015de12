#!/usr/bin/env bash
# Builds the CPU back end for Windows with MinGW-w64, into build/windows. Under Wine, it then runs the
# memory and file tests, and the ownership sample. Run scripts/build.sh first.
#
# usage: scripts/windows.sh [-DOPTION=VALUE...]
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install.sh g++-mingw-w64-x86-64-posix libz-mingw-w64-dev python3-venv wine wine64
folder=$PWD/build/windows
root=$folder/root
blas=$root/scipy_openblas32
if [[ ! -d $blas ]]; then
  python3 -m venv "$folder/venv"
  "$folder/venv/bin/pip" install --quiet --disable-pip-version-check --platform win_amd64 \
    --only-binary :all: --target "$root" scipy-openblas32==0.3.34.481.6
fi
# Libraries of headers alone serve any system, but /usr/include as a whole does not.
libraries=lib/$(g++ -print-multiarch)
mkdir -p "$root"/{include,share/cmake,"$libraries"/cmake}
ln -sf /usr/include/{boost,dlpack,fmt,gsl,nlohmann} "$root/include"
ln -sf /usr/"$libraries"/libfmt.so* "$root/$libraries"
cp -r /usr/share/cmake/{Microsoft.GSL,nlohmann_json} "$root/share/cmake"
cp -r /usr/"$libraries"/cmake/{Boost-*,boost_headers-*,dlpack,fmt} "$root/$libraries/cmake"

cmake -S . -B "$folder" -G Ninja --toolchain cmake/MinGW.cmake -DTENURE_CUDA=OFF -DTENURE_MPI=OFF \
  -DCMAKE_FIND_ROOT_PATH="$root;$blas" -DCMAKE_PREFIX_PATH="/;/$libraries/cmake" "$@"
cmake --build "$folder" --parallel "$(nproc)" \
  --target tenure_memory_test tenure_io_test tenure_ownership

runtime=$(dirname "$(x86_64-w64-mingw32-g++-posix -print-file-name=libstdc++-6.dll)")
export WINEPATH="$runtime;/usr/x86_64-w64-mingw32/lib;$blas/lib;$folder/bin"
export WINEPREFIX=$folder/wine WINEDEBUG=-all LC_ALL=C.UTF-8
wine wineboot --init
trap 'wineserver --kill || true' EXIT
ctest --test-dir "$folder" --output-on-failure --no-tests=error --tests-regex '^(memory|io)\.cpu$'
wine "$folder/bin/ownership.exe"
