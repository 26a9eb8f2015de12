#include "workshop.hpp"

#include <cmath>
#include <numbers>

#include "support/testing.hpp"

namespace tenure::testing {

Workshop::Workshop() : points(random_floats(600, 1)) {
  std::vector<float> values;
  for (std::size_t i = 0; i < points.size(); i += 2) {
    const double turns = (std::atan2(points[i], points[i + 1]) / std::numbers::pi / 2) + 0.5;
    labels.push_back(static_cast<std::int64_t>(3 * turns));
    values.push_back((2 * points[i]) - points[i + 1] + 0.5F);
  }
  write("x.npy", npy_file("300, 2", points));
  write("labels.npy", npy_file("300", labels));
  write("values.npy", npy_file("300", values));
}

Outcome Workshop::tenure(const std::string& words, ErrorsTo errors_to) const {
  return run_program("bin/tenure", split(words, ' '), path(), errors_to);
}

}  // namespace tenure::testing
