// The confusion matrix, as text and as JSON.
#pragma once

#include <string>
#include <vector>

#include "print_json.hpp"
#include "training/scores.hpp"

namespace trainer {

/// Prints the matrix, with a row for each true class. With over 30 classes, it lists the commonest
/// mistakes instead.
void print_confusion(const Scores& scores, const std::vector<std::string>& classes);

/// Adds the keys `classes` and `confusion`, unless there are over 1,000 classes.
void add_confusion(Json& object, const Scores& scores, const std::vector<std::string>& classes);

}  // namespace trainer
