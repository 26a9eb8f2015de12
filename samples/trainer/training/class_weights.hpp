#pragma once

#include <string>
#include <vector>

#include <tenure/io/data.hpp>

namespace trainer {

/// The weight of each class, from the text of --class-weights: "balanced", or "label=weight,...".
/// Throws `UsageError` for any other text, or a label that is no class.
std::vector<float> class_weights(const std::string& text, const std::vector<std::string>& classes,
                                 const tenure::Labels& training_labels);

}  // namespace trainer
