// An OpenBLAS that is older than the processor does not know its model, and falls back to SSE3
// kernels, at a third of the speed. This has it choose again, by the processor's features.
#include "blas_kernels.hpp"

#include <cstdlib>
#include <string_view>

// These exist only in builds of OpenBLAS that have kernels for many processors.
extern "C" {
[[gnu::weak]] char* gotoblas_corename();
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}

namespace tenure::detail {
namespace {

const char* best_kernels() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return "SkylakeX";
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
#endif
  return nullptr;
}

}  // namespace

bool correct_blas_kernels() noexcept {
  constexpr const char* kVariable = "OPENBLAS_CORETYPE";
  const char* best = best_kernels();
  if (best == nullptr || std::getenv(kVariable) != nullptr || gotoblas_corename == nullptr ||
      gotoblas_dynamic_quit == nullptr || gotoblas_dynamic_init == nullptr ||
      std::string_view(gotoblas_corename()) != "Prescott" || ::setenv(kVariable, best, 0) != 0) {
    return false;
  }
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  ::unsetenv(kVariable);
  return true;
}

}  // namespace tenure::detail
