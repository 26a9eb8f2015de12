#include "openblas.hpp"

#if defined(__linux__) && defined(__x86_64__)

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <unistd.h>

#include <tenure/internal/blas_room.hpp>

// These exist only in builds of OpenBLAS that have kernels for many processors.
extern "C" {
[[gnu::weak]] char* gotoblas_corename();
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}

namespace trainer {
namespace {

const char* best_kernels() noexcept {
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return "SkylakeX";
  }
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? "Haswell" : nullptr;
}

/// The threads that OpenBLAS starts with, at most. getenv does not work yet.
long blas_threads(char** environment) noexcept {
  constexpr std::string_view kSetting = "OMP_NUM_THREADS=";
  for (; *environment != nullptr; ++environment) {
    if (!std::string_view(*environment).starts_with(kSetting)) continue;
    const long asked = std::strtol(*environment + kSetting.size(), nullptr, 10);
    if (asked > 0) return std::min(asked, ::sysconf(_SC_NPROCESSORS_CONF));
  }
  return ::sysconf(_SC_NPROCESSORS_CONF);
}

/// As it is loaded, OpenBLAS maps a buffer for each thread, and retries for ever if one is refused.
void require_room_for_blas(int /*argc*/, char** /*argv*/, char** environment) {
  using namespace tenure::detail;
  const long threads = blas_threads(environment);
  if (!address_space_is_limited() || has_room_for_blas_buffers(threads)) return;
  ::dprintf(STDERR_FILENO,
            "tenure: out of memory: OpenBLAS needs %zu MiB of address space for each of %ld "
            "threads; raise ulimit -v or -d, or set a lower OMP_NUM_THREADS\n",
            kBlasBufferBytes >> 20, threads);
  std::_Exit(EXIT_FAILURE);
}

// The loader calls this before any library's constructor.
[[gnu::used, gnu::section(".preinit_array")]] auto* const kBeforeLibraries = require_room_for_blas;

}  // namespace

ExitExplanation::ExitExplanation() noexcept {
  const auto explain = [] {
    if (is_due) ::dprintf(STDERR_FILENO, "tenure: out of memory; raise ulimit -v or -d\n");
  };
  is_due = tenure::detail::address_space_is_limited() && std::atexit(explain) == 0;
}

void correct_blas_kernels() noexcept {
  constexpr const char* kVariable = "OPENBLAS_CORETYPE";
  const char* best = best_kernels();
  if (best == nullptr || std::getenv(kVariable) != nullptr || gotoblas_corename == nullptr ||
      gotoblas_dynamic_quit == nullptr || gotoblas_dynamic_init == nullptr ||
      std::string_view(gotoblas_corename()) != "Prescott" || ::setenv(kVariable, best, 0) != 0) {
    return;
  }
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  ::unsetenv(kVariable);
}

}  // namespace trainer

#else

trainer::ExitExplanation::ExitExplanation() noexcept = default;
void trainer::correct_blas_kernels() noexcept {}

#endif
