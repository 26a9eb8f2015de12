// Shows which classes are taken for which.
#pragma once

#include <string>
#include <vector>

#include "print_json.hpp"
#include "training/scores.hpp"

namespace trainer {

/// A row for each true class. Of a model with many, it lists the commonest mistakes instead.
void print_confusion(const Scores& scores, const std::vector<std::string>& classes);

/// Adds `classes` and `confusion`, unless there are over a thousand.
void add_confusion(Json& object, const Scores& scores, const std::vector<std::string>& classes);

}  // namespace trainer
