#pragma once

#include <limits>

#include <tenure/internal/fail.hpp>

namespace tenure::detail {

inline void require_amount(const char* operation, const char* name, double value) {
  if (!(value >= 0 && value <= std::numeric_limits<float>::max())) {
    fail(operation, name, " must be finite and not negative, but is ", value);
  }
}

inline void require_learning_rate(const char* operation, double rate) {
  require_amount(operation, "the learning rate", rate);
}

}  // namespace tenure::detail
