// The loss formulas, for both back ends.
//
// A loss kernel's `item(team, index)` returns one item's loss and writes its gradient. A *team* is
// the threads that share an item: one on the CPU, and up to a block on a GPU. It has `lane()`,
// `kSize`, a type `Sum` to accumulate in, and `reduce(value, op)`, whose result every lane gets.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include <tenure/loss/workspace.hpp>

#include "tensor/src/bad_index.hpp"
#include "tensor/src/walk.hpp"

namespace tenure::detail {

template <class Accumulator>
struct SoloTeam {
  using Sum = Accumulator;
  static constexpr int kSize = 1;

  TENURE_HOST_DEVICE static int lane() { return 0; }
  template <class T, class Op>
  TENURE_HOST_DEVICE static T reduce(T value, Op /*op*/) {
    return value;
  }
};

/// Where a kernel's results go. Null pointers are results that were not asked for.
struct LossOutputs {
  std::int64_t items = 0;
  float* item_losses = nullptr;
  float* total = nullptr;
  double total_scale = 1;
  Partials* partials = nullptr;

  Walk gradient;
  Walk upstream;
  float gradient_scale = 1;

  /// The factor on the gradient of the item at this place in `upstream`.
  [[nodiscard]] TENURE_HOST_DEVICE float weight(std::int64_t row, std::int64_t column) const {
    if (upstream.data == nullptr) return gradient_scale;
    return gradient_scale * upstream.row<const float>(row)[column];
  }
};

struct SquaredError {
  TENURE_HOST_DEVICE static float value(float guess, float truth) {
    return (guess - truth) * (guess - truth);
  }
  TENURE_HOST_DEVICE static float slope(float guess, float truth) { return 2 * (guess - truth); }
};

/// Both are written in terms of exp(-|z|), which neither overflows nor vanishes beside 1.
struct BinaryCrossEntropy {
  TENURE_HOST_DEVICE static float value(float logit, float truth) {
    const float wrong_share = logit > 0 ? 1 - truth : truth;
    const float linear = wrong_share == 0 ? 0 : wrong_share * std::fabs(logit);  // Not 0 * inf.
    return linear + std::log1p(std::exp(-std::fabs(logit)));
  }
  TENURE_HOST_DEVICE static float slope(float logit, float truth) {
    const float odds = std::exp(-std::fabs(logit));
    const float lesser = odds / (1 + odds);  // sigmoid(-|z|)
    return logit > 0 ? (1 - truth) - lesser : lesser - truth;
  }
};

template <class Formula>
struct ElementwiseKernel {
  static constexpr bool kSharesItems = false;

  Grid grid;
  Walk predictions;
  Walk targets;
  LossOutputs out;

  [[nodiscard]] static constexpr std::int64_t item_width() { return 1; }

  template <class Team>
  TENURE_HOST_DEVICE float item(Team& /*team*/, std::int64_t index) const {
    const std::int64_t row = grid.rows == 1 ? 0 : index / grid.columns;
    const std::int64_t column = index - (row * grid.columns);
    const float guess = predictions.row<const float>(row)[column];
    const float truth = targets.row<const float>(row)[column];
    if (out.gradient.data != nullptr) {
      out.gradient.row<float>(row)[column] = out.weight(row, column) * Formula::slope(guess, truth);
    }
    return Formula::value(guess, truth);
  }
};

/// With m the row's largest logit, e_j = exp(z_j - m), r = sum(e) - 1 and T = sum(t):
///
///     loss = sum(t_j (m - z_j)) + T log1p(r)        gradient_j = (T e_j - t_j - t_j r) / (1 + r)
///
/// The largest term of sum(e) is exactly 1 and is kept out of r. So the small terms are not lost
/// beside it, and a confident row's tiny loss and gradient keep their digits.
struct CrossEntropyKernel {
  static constexpr bool kSharesItems = true;

  std::int64_t classes;
  Walk logits;
  Indices labels;  ///< Used if `probabilities` has no data.
  Walk probabilities;
  float smoothing;
  BadIndex* bad_label;
  LossOutputs out;

  template <class Sum>
  struct Sums {
    Sum below_max = 0;  ///< Of e_j where z_j is not m, NaN included.
    Sum at_max = 0;
    Sum weighted_gaps = 0;
    Sum targets = 0;
  };
  struct AddSums {
    template <class Sum>
    TENURE_HOST_DEVICE Sums<Sum> operator()(const Sums<Sum>& a, const Sums<Sum>& b) const {
      return {a.below_max + b.below_max, a.at_max + b.at_max, a.weighted_gaps + b.weighted_gaps,
              a.targets + b.targets};
    }
  };
  struct Larger {
    TENURE_HOST_DEVICE float operator()(float a, float b) const { return b > a ? b : a; }
  };

  [[nodiscard]] std::int64_t item_width() const { return classes; }

  template <class Team>
  TENURE_HOST_DEVICE float item(Team& team, std::int64_t row) const {
    const Row<const float> z = logits.row<const float>(row);
    if (probabilities.data != nullptr) {
      const Row<const float> given = probabilities.row<const float>(row);
      return row_loss(team, row, z, [given](std::int64_t j) { return given[j]; });
    }
    const std::int64_t label = labels[row];
    const float other =
        check_index(label, classes, row, bad_label) ? 0 : std::numeric_limits<float>::quiet_NaN();
    return row_loss(team, row, z, [=](std::int64_t j) { return j == label ? 1 : other; });
  }

  template <class Team, class Given>
  TENURE_HOST_DEVICE float row_loss(Team& team, std::int64_t row, Row<const float> z,
                                    Given given) const {
    const float spread = smoothing / static_cast<float>(classes);
    const auto target = [&](std::int64_t j) { return ((1 - smoothing) * given(j)) + spread; };

    float max = -std::numeric_limits<float>::infinity();
    for (std::int64_t j = team.lane(); j < classes; j += Team::kSize) max = Larger()(max, z[j]);
    max = team.reduce(max, Larger());

    Sums<typename Team::Sum> sums;
    for (std::int64_t j = team.lane(); j < classes; j += Team::kSize) {
      const float gap = max - z[j];
      if (gap == 0) {
        sums.at_max += 1;
      } else {
        sums.below_max += std::exp(-gap);
      }
      if (target(j) != 0) sums.weighted_gaps += target(j) * gap;  // Not 0 * inf.
      sums.targets += given(j);
    }
    sums = team.reduce(sums, AddSums());
    const auto rest = static_cast<float>(sums.below_max + (sums.at_max - 1));
    const float total = 1 + ((1 - smoothing) * static_cast<float>(sums.targets - 1));

    if (out.gradient.data != nullptr) {
      const Row<float> gradient = out.gradient.row<float>(row);
      const float scale = out.weight(0, row) / (1 + rest);
      for (std::int64_t j = team.lane(); j < classes; j += Team::kSize) {
        gradient[j] = scale * (((total * std::exp(z[j] - max)) - target(j)) - (target(j) * rest));
      }
    }
    return static_cast<float>(sums.weighted_gaps) + (total * std::log1p(rest));
  }
};

}  // namespace tenure::detail
