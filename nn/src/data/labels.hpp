#pragma once

#include <cstdint>
#include <limits>

#include <tenure/tensor/detail/host_device.hpp>

namespace tenure::detail {

/// The classes that labels may name. A single output tells two apart.
TENURE_HOST_DEVICE constexpr std::int64_t classes_for(std::int64_t outputs) {
  return outputs == 1 ? 2 : outputs;
}

/// One output's target for a label. A negative label is bad, and makes the loss NaN.
template <class Index>
TENURE_HOST_DEVICE float one_hot(Index label, Index column, Index outputs) {
  if (label < 0) return std::numeric_limits<float>::quiet_NaN();
  return label == (outputs == 1 ? 1 : column) ? 1 : 0;
}

}  // namespace tenure::detail
