#pragma once

#include <atomic>
#include <cstdint>

#include <tenure/tensor/detail/bad_index.hpp>
#include <tenure/tensor/detail/host_device.hpp>

namespace tenure::detail {

/// Sets a flag atomically. Returns true for the first thread to do so.
TENURE_HOST_DEVICE inline bool raise_flag(int& flag) {
#ifdef __CUDA_ARCH__
  return atomicExch(&flag, 1) == 0;
#else
  return std::atomic_ref(flag).exchange(1) == 0;
#endif
}

/// Whether `value` is in [0, limit). `flag` records the first value that is not.
TENURE_HOST_DEVICE inline bool check_index(std::int64_t value, std::int64_t limit,
                                           std::int64_t position, BadIndex* flag) {
  if (value >= 0 && value < limit) return true;
  if (raise_flag(flag->found)) {
    flag->position = position;
    flag->value = value;
    flag->limit = limit;
  }
  return false;
}

}  // namespace tenure::detail
