// The scores that put an accuracy or an error in proportion, as text and as JSON.
#pragma once

#include <string>
#include <vector>

#include "print_json.hpp"
#include "training/scores.hpp"

namespace trainer {

/// The trivial baseline and, for a classifier, AUC and each class's precision and recall.
void print_metrics(const Scores& scores, const std::vector<std::string>& classes);
void add_metrics(Json& object, const Scores& scores, const std::vector<std::string>& classes);

}  // namespace trainer
