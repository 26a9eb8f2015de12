#include "class_weights.hpp"

#include <algorithm>
#include <sstream>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/messages.hpp>

#include "usage.hpp"

namespace trainer {
namespace {

/// Weights under which all the classes that have rows count alike.
std::vector<float> balanced_weights(std::size_t classes, const tenure::Labels& labels) {
  std::vector<double> counts(classes);
  for (const std::int64_t label : labels) ++counts[label];
  const auto present = std::ssize(counts) - std::ranges::count(counts, 0);
  const double even_share = static_cast<double>(labels.size()) / static_cast<double>(present);
  std::vector<float> weights(classes);
  std::ranges::transform(counts, weights.begin(), [&](double count) {
    return static_cast<float>(count > 0 ? even_share / count : 1);
  });
  return weights;
}

}  // namespace

std::vector<float> class_weights(const std::string& text, const std::vector<std::string>& classes,
                                 const tenure::Labels& training_labels) {
  if (text == "balanced") return balanced_weights(classes.size(), training_labels);
  constexpr Range<float> kWeights{1e-6F, 1e6F, "a weight from 1e-6 to 1e6"};
  const tenure::detail::table::LabelIndex index(classes);
  std::vector<float> weights(classes.size(), 1);
  std::istringstream items(text);
  std::string item;
  for (std::string part; std::getline(items, part, ',');) {
    // A label may have commas and equals signs in it, so an item ends only with its weight.
    item += part;
    const std::size_t sign = item.rfind('=');
    if (sign == std::string::npos || !parse_number<double>(item.substr(sign + 1))) {
      item += ',';
      continue;
    }
    const std::int64_t label = index.find(item.substr(0, sign));
    if (label < 0) {
      throw UsageError(fmt::format("--class-weights: \"{}\" is not one of the classes {}",
                                   item.substr(0, sign),
                                   tenure::detail::table::shortened(classes, 12)));
    }
    weights[label] = kWeights.parse("--class-weights", item.substr(sign + 1));
    item.clear();
  }
  if (item.empty()) return weights;
  throw UsageError("--class-weights is balanced, or a list such as yes=10,no=1");
}

}  // namespace trainer
