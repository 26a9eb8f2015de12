#!/usr/bin/env bash
# usage: must_not_compile.sh COMPILER
set -euo pipefail
compiler=$1
cd "$(dirname "$0")"

compile() {
  "$compiler" -std=c++20 -fsyntax-only -Werror=unused-result -I../../memory/include "$@" \
    must_not_compile.cpp 2>&1
}

compile
grep --line-number 'if MISTAKE ==' must_not_compile.cpp | while IFS=': ' read -r line _ _ _ number _ words; do
  # The error must be about the mistake itself, which is on the next line.
  if messages=$(compile -DMISTAKE="$number") ||
    ! grep --quiet -E "must_not_compile.cpp:$((line + 1)):.*(error|required from here|requested here)" <<<"$messages" ||
    ! grep --quiet --fixed-strings "$words" <<<"$messages"; then
    echo "mistake $number was not refused: $messages"
    exit 1
  fi
  echo "mistake $number is refused"
done
