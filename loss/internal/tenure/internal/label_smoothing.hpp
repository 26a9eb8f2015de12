#pragma once

#include <tenure/internal/fail.hpp>

namespace tenure::detail {

inline void require_label_smoothing(const char* operation, double smoothing) {
  if (!(smoothing >= 0 && smoothing <= 1)) {
    fail(operation, "label smoothing must be in [0, 1], not ", smoothing);
  }
}

}  // namespace tenure::detail
