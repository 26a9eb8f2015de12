#pragma once

#include "support/program.hpp"

namespace tenure::testing {

/// A folder with x.npy, 300 points in the plane; labels.npy, the third of the circle that each
/// lies in; and values.npy, a linear function of each.
class Workshop : public Scratch {
 public:
  Workshop();

  /// Runs the trainer with these words, which are split at spaces.
  [[nodiscard]] Outcome tenure(const std::string& words, ErrorsTo errors_to = ErrorsTo::file) const;

  std::vector<float> points;
  std::vector<std::int64_t> labels;
};

}  // namespace tenure::testing
