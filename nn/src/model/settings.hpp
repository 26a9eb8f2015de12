// What objectives, optimizers and checkpoints share about their settings.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include <tenure/internal/fail.hpp>

namespace tenure::detail {

/// An objective or an optimizer, as ranks compare it.
struct Description {
  std::string name;
  std::vector<double> settings;
};

inline void require_not_negative(const char* operation, const char* name, double value) {
  if (!(value >= 0 && value <= std::numeric_limits<float>::max())) {
    fail(operation, name, " must be finite and not negative, but is ", value);
  }
}

inline void require_learning_rate(const char* operation, double rate) {
  require_not_negative(operation, "the learning rate", rate);
}

inline void require_fraction(const char* operation, const char* name, double value) {
  if (!(value >= 0 && value < 1)) fail(operation, name, " must be in [0, 1), not ", value);
}

inline void require_positive_float(const char* operation, const char* name, double value) {
  using Limits = std::numeric_limits<float>;
  if (!(value >= Limits::min() && value <= Limits::max())) {
    fail(operation, name, " must be a positive float32, not ", value);
  }
}

}  // namespace tenure::detail
