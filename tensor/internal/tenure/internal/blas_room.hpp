// Whether the process may still map what OpenBLAS will ask for. It is for Linux alone.
#pragma once

#include <cstddef>

#include <sys/mman.h>
#include <sys/resource.h>

namespace tenure::detail {

/// The size of a buffer of OpenBLAS's on x86-64, with room for its guard page.
inline constexpr std::size_t kBlasBufferBytes = std::size_t{129} << 20;

inline bool address_space_is_limited() noexcept {
  rlimit all{};
  rlimit data{};
  return ::getrlimit(RLIMIT_AS, &all) == 0 && ::getrlimit(RLIMIT_DATA, &data) == 0 &&
         (all.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

inline bool has_room_for_blas_buffers(std::size_t count) noexcept {
  const std::size_t bytes = count * kBlasBufferBytes;
  void* trial = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return trial != MAP_FAILED && ::munmap(trial, bytes) == 0;
}

}  // namespace tenure::detail
