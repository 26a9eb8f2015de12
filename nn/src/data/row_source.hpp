#pragma once

#include <tenure/nn/dataset.hpp>

namespace tenure::detail {

/// What a generated data set has in place of its inputs.
struct RowSource {
  RowWriter write;
  /// What `Dataset::inputs()` views.
  std::vector<float> zeros;
};

}  // namespace tenure::detail
