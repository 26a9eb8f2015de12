#include <algorithm>

#include <tenure/internal/table/input_rows.hpp>

namespace tenure::detail::table {

std::int64_t InputRows::features() const {
  std::int64_t count = stored.columns;
  for (const std::int64_t labels : categories) count += std::max<std::int64_t>(labels - 1, 0);
  return count;
}

void InputRows::expand(std::int64_t first, std::span<float> inputs) const {
  auto from = stored.values.begin() + (first * stored.columns);
  if (is_dense()) {
    std::copy_n(from, inputs.size(), inputs.begin());
    return;
  }
  std::ranges::fill(inputs, 0.0F);
  for (auto to = inputs.begin(); to != inputs.end();) {
    for (const std::int64_t labels : categories) {
      const float value = *from++;
      if (labels == 0) *to++ = value;
      if (labels > 0 && value >= 0) to[static_cast<std::int64_t>(value)] = 1;
      to += labels;
    }
  }
}

}  // namespace tenure::detail::table
