// A call of cross-entropy on seeded data, checked against the definition in float64.
#pragma once

#include <cstdint>
#include <optional>

#include "array.hpp"

namespace tenure::testing {

struct CrossEntropyCase {
  std::int64_t rows;
  std::int64_t classes;
  DType type = DType::float32;
  /// A float type means probabilities.
  DType target_type = DType::int64;

  Reduction reduction = Reduction::mean;
  double smoothing = 0;
  bool ignores = false;
  bool has_weights = false;
  /// Some logits are minus infinity.
  bool masks = false;
  bool has_row_upstream = false;
  bool is_in_place = false;
  /// The log-softmax and the count of correct rows.
  bool has_extras = false;
  bool has_log_sum_exp = false;

  Layout logit_layout;
  Layout target_layout;
  Layout output_layout;
  unsigned seed = 0;

  double z_loss = 0;
  std::optional<double> soft_cap;
  double temperature = 1;
};

/// Chooses all but the shape and the type.
CrossEntropyCase with_random_options(CrossEntropyCase call, Dice& dice);

/// Checks each of the three forms.
void check_case(const OnDevice& on, const CrossEntropyCase& call);

}  // namespace tenure::testing
