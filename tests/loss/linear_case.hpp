// A call of linear cross-entropy on seeded data, and its definition in float64.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "array.hpp"

namespace tenure::testing {

/// By name: "loss", "log_probabilities", "entropy", "log_sum_exp", "correct", and the gradients
/// "hidden", "weights" and "bias".
using LinearResults = std::map<std::string, std::vector<double>>;

struct LinearCase {
  static constexpr std::int64_t kIgnored = -100;

  /// With random numbers that the type holds exactly, and no option.
  LinearCase(std::int64_t with_rows, std::int64_t with_width, std::int64_t with_classes,
             DType with_type, Dice& dice);
  void choose_options(Dice& dice);

  [[nodiscard]] LinearResults expected() const;
  /// With a split, the results are this rank's.
  [[nodiscard]] LinearResults run(const OnDevice& on) const;
  /// The least `scratch_limit`, as the error names it.
  [[nodiscard]] std::size_t least_scratch(const OnDevice& on) const;
  /// Compares each result as a whole, to the type's precision.
  void check(const LinearResults& actual, const LinearResults& wanted) const;

  std::int64_t rows;
  std::int64_t width;
  std::int64_t classes;
  DType type;
  std::vector<double> hidden;
  std::vector<double> weights;
  std::vector<double> labels;
  // Each of these may be empty.
  std::vector<double> bias;
  std::vector<double> class_weights;
  std::vector<double> row_upstream;
  std::vector<double> log_probability_upstream;
  std::vector<double> entropy_upstream;

  /// Without its tensors.
  LinearCrossEntropyOptions options;
  double scale = 1;
  /// Unless 0, the parameters' gradients are added to this number.
  double earlier = 0;
  bool has_float_gradients = false;
  bool has_extras = false;
  bool is_backward_alone = false;
  /// The gradients that are not asked for.
  std::vector<std::string> frozen;
  Layout hidden_layout;
  Layout weights_layout;
  Layout gradient_layout;
};

}  // namespace tenure::testing
