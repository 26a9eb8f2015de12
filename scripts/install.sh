#!/usr/bin/env bash
# Installs those of the given Debian or Ubuntu packages that are missing.
# TENURE_NO_INSTALL=1 makes it do nothing, for people who provide them another way.
set -euo pipefail

[[ ${TENURE_NO_INSTALL:-} != 1 ]] || exit 0
if ! command -v apt-get >/dev/null; then
  echo "There is no apt-get here, so these must be installed already: $*" >&2
  exit 0
fi

missing=()
for package in "$@"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "Ask an administrator to run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo "${as_root[@]}")
fi
echo "Installing ${missing[*]}" >&2
# One unreachable source fails the update, though the packages may well come from another.
"${as_root[@]}" apt-get -qq update >&2 || true
"${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends \
  "${missing[@]}" >&2
