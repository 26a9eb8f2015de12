#!/usr/bin/env bash
# Checks what an installed Tenure shows: each header compiles alone, with g++ and clang++; Clang warns
# of a guard that is dropped too early; and a shared library made of the archives exports nothing that
# the headers do not name.
#
# usage: surface.sh PREFIX
set -euo pipefail
include=$1/include
toolkit=$(dirname "$(realpath "$(command -v nvcc)")")/..
read -ra mpi < <(mpicxx --showme:compile 2>/dev/null || echo)
flags=(-std=c++20 -fsyntax-only -Wall -Wextra -Werror -I"$include" -x c++)
# Only the opt-in headers get the paths of other libraries.
opt_in='/(cccl|cub|dlpack|mdspan|mpi|thrust)\.hpp$|\.cuh$'
others=(-isystem "$toolkit/include" -isystem "$toolkit/include/cccl" "${mpi[@]/#-I/-isystem}"
  -DOMPI_SKIP_MPICXX -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)

compile() { xargs --max-procs="$(nproc)" -I{} "$@" -include {} /dev/null; }
for compiler in g++ clang++; do
  echo "Each header alone, with $compiler"
  find "$include" -name '*.hpp' | grep -Ev "$opt_in" | compile $compiler "${flags[@]}"
  find "$include" -type f | grep -E "$opt_in" | compile $compiler "${flags[@]}" "${others[@]}"
done

warnings=$(clang++ "${flags[@]}" -include tenure/memory.hpp - 2>&1 <<'CPP' || true
int early(tenure::DevicePtr<int>& memory, const tenure::Stream& stream) {
  int* data = memory.use_on(stream).data();
  return data != nullptr;
}
CPP
)
[[ $warnings == *Wdangling* ]] || { echo "Clang let a dropped guard pass: $warnings" >&2; exit 1; }

library=$(mktemp)
trap 'rm -f "$library"' EXIT
g++ -shared -o "$library" -Wl,--whole-archive "$1"/lib*/libtenure_*.a -Wl,--no-whole-archive
# The standard library's templates are exported by its own rule, unless they hold a hidden type.
exported=$(nm --dynamic --defined-only --just-symbols "$library" | c++filt --no-params)
grep --quiet 'tenure::Session::step' <<<"$exported"
strays=$(comm -23 <(grep -oP 'tenure::(detail::)?\K\w+' <<<"$exported" | sort -u) \
  <(grep -rhoP '^(?!\s*//|(class|struct) \w+;).*' "$include" | sed 's/detail::\w*[&*>]//g' | grep -oP '\w+' | sort -u))
strays+=$(grep -E '\b(nlohmann|fmt|gsl|cub|thrust)::' <<<"$exported" || true)
[[ -z $strays ]] || { printf 'Exported, but in no header:\n%s\n' "$strays" >&2; exit 1; }
