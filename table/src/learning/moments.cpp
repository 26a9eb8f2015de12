#include "moments.hpp"

#include <algorithm>
#include <cmath>

#include "reading/number_style.hpp"

namespace tenure::detail::table {
namespace {

bool has_no_fraction(double value) { return value == std::trunc(value); }

/// Whether the values are one number, rounded in a double's last digits or in a float's last one.
bool differ_by_rounding(std::span<const double> values) {
  const auto [least, most] = std::ranges::minmax(values);
  const double size = std::max(-least, most);
  if (most - least > 4e-7 * size || std::ranges::all_of(values, has_no_fraction))
    return least == most;
  return most - least <= 1e-14 * size || std::set(values.begin(), values.end()).size() <= 5;
}

/// Returns the central nine tenths of three or more values, and sorts those on either side.
std::span<double> core_of(std::vector<double>& values) {
  const std::ptrdiff_t tail = std::max<std::ptrdiff_t>(std::ssize(values) / 20, 1);
  const std::span core(values.begin() + tail, values.end() - tail);
  std::ranges::nth_element(values, values.begin() + tail);
  std::nth_element(values.begin() + tail, values.end() - tail, values.end());
  std::sort(values.begin(), values.begin() + tail);
  std::sort(values.end() - tail, values.end());
  return core;
}

struct UsualRange {
  double least;
  double most;

  [[nodiscard]] bool is_far_from(double value) const {
    return std::max(least - value, value - most) > 10 * (most - least);
  }
  /// Widens the range to the value, unless that is far.
  bool take(double value) {
    if (is_far_from(value)) return false;
    *this = {std::min(least, value), std::max(most, value)};
    return true;
  }
};

/// The range of the core, widened by each value that is not far from it.
std::optional<UsualRange> usual_range(std::vector<double> values) {
  if (values.size() < 10) return std::nullopt;
  std::span<double> core = core_of(values);
  const double inner = core[0];
  const bool is_sparse = differ_by_rounding(core);
  if (is_sparse) {  // Nearly all rows have one value, so each distinct value counts once.
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    if (values.size() < 3) return std::nullopt;
    core = core_of(values);
  }
  UsualRange range{std::min(std::ranges::min(core), inner),
                   std::max(std::ranges::max(core), inner)};
  if (is_sparse && differ_by_rounding(std::array{range.least, range.most})) return std::nullopt;
  std::size_t below = core.data() - values.data();
  for (std::size_t above = below + core.size();;) {
    if (above < values.size() && range.take(values[above])) {
      ++above;
    } else if (below > 0 && range.take(values[below - 1])) {
      --below;
    } else {
      return range;
    }
  }
}

}  // namespace

Moments::Moments(const Table& table, const Column& column, const Split& split,
                 const MissingWords& missing, bool keeps_outliers) {
  std::vector<double> values;
  std::vector<double> extremes;
  table.visit(column.position, [&](std::int64_t row, std::string_view cell) {
    if (!split.training[row] && !split.validation[row]) return;
    const std::optional<double> value = value_at(table, column, missing, row, cell);
    if (value) (split.training[row] ? values : extremes).push_back(*value);
    if (!split.training[row]) return;
    missing_count += value ? 0 : 1;
    if (value > 0 && (!least_positive || value < least_positive)) least_positive = value;
  });
  count = std::ssize(values);
  if (count == 0) return;
  min = std::ranges::min(values);
  max = std::ranges::max(values);
  is_whole = std::ranges::all_of(values, has_no_fraction);
  is_ascending = std::ranges::is_sorted(values);
  is_constant = differ_by_rounding(values);

  extremes.insert(extremes.end(), {min, max});
  const auto usual = keeps_outliers ? std::nullopt : usual_range(values);
  if (usual && std::ranges::any_of(extremes, [&](double x) { return usual->is_far_from(x); })) {
    // The margin keeps outliers apart from the usual values, in case they carry a signal.
    const double margin = usual->most - usual->least;
    bounds = {usual->least - margin, usual->most + margin};
    for (double& value : values) value = std::clamp(value, bounds->first, bounds->second);
  }

  // The sums are relative to the first value, so that a large mean costs the variance no precision.
  long double sum = 0;
  long double squares = 0;
  for (const double value : values) {
    const long double distance = value - values[0];
    sum += distance;
    squares += distance * distance;
  }
  const long double shift = sum / count;
  mean = static_cast<double>(values[0] + shift);
  deviation = static_cast<double>(std::sqrt(std::abs((squares / count) - (shift * shift))));
}

}  // namespace tenure::detail::table
