// The encodings in float64, written from their definitions.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include <tenure/nn.hpp>

namespace tenure::testing {

struct Rows {
  std::size_t width;
  std::vector<double> values;

  [[nodiscard]] std::size_t count() const { return values.size() / width; }
};

Rows encode(const Columns& columns, const Rows& x);
Rows encode(const Frequency& frequency, const Rows& x);
Rows encode(const TriangleWave& wave, const Rows& x);
Rows encode(const OneBlob& blob, const Rows& x);
Rows encode(const SphericalHarmonics& harmonics, const Rows& x);

/// Calls `visit(output, number, weight)` for each number of the table that each output sums.
void each_grid_term(const HashGrid& grid, const Rows& x,
                    const std::function<void(std::size_t, std::size_t, double)>& visit);

}  // namespace tenure::testing
