#pragma once

#include <cmath>
#include <limits>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/loss_formulas.hpp>

#include "data/labels.hpp"
#include "narrow/device/global_rows.cuh"

namespace tenure::detail {

/// Stands for cross-entropy, where the other objectives have a formula.
struct Softmax {};

/// A warp's part of the mean loss.
template <class Block, class Formula, bool kHasLabels, bool kHasWeights>
class TileLoss {
 public:
  TENURE_DEVICE explicit TileLoss(const Block& block)
      : block_(block), arguments_(block.arguments) {}

  template <int kWidth>
  TENURE_DEVICE void prefetch() const {
    if constexpr (!kHasLabels) block_.template prefetch<FloatElement, kWidth>(arguments_.targets);
  }

  /// Adds the loss of a tile of outputs, and gives its gradient.
  template <int kWidth>
  TENURE_DEVICE FloatTile<kWidth> add(const FloatTile<kWidth>& outputs) {
    using Tile = FloatTile<kWidth>;
    RowValues losses;
    Tile slopes;
    if constexpr (std::is_same_v<Formula, Softmax>) {
      slopes = cross_entropy(outputs, targets<Tile>(), losses);
    } else {
      slopes = elementwise(outputs, targets<Tile>(), losses);
    }
    const RowValues scales{{scale_of(0), scale_of(1)}};
    sum_ += weighted(scales.of[0], losses.of[0]) + weighted(scales.of[1], losses.of[1]);
    return make_tile<Tile>([&](int pair) {
      return scales.of[half_of(pair)] == 0 ? float2{} : scales.at(pair) * slopes.at[pair];
    });
  }

  TENURE_DEVICE void write() {
    for (int gap = 16; gap > 0; gap /= 2) sum_ += __shfl_xor_sync(kAllLanes, sum_, gap);
    if (lane() == 0) arguments_.losses[(blockIdx.x * Block::kWarps) + block_.warp()] = sum_;
  }

 private:
  /// As in `WeightRowsKernel`.
  [[nodiscard]] TENURE_DEVICE float scale_of(int half) const {
    if (!block_.is_real(half)) return 0;
    if constexpr (!kHasWeights) return arguments_.loss.scale;
    const double* totals = arguments_.weight_totals;
    block_.require(totals[0] > 0 && std::isfinite(totals[0]));
    const GlobalRows& weights = arguments_.row_weights;
    const float weight = static_cast<const float*>(weights.data)[block_.row(half) * weights.pitch];
    return static_cast<float>(arguments_.loss.scale *
                              weighted<double>(weight, totals[1] / totals[0]));
  }

  /// -1 if it names no class.
  [[nodiscard]] TENURE_DEVICE int label_of(int half, int outputs) const {
    const std::int64_t row = block_.source_row(half);
    const GlobalRows& labels = arguments_.targets;
    const std::int64_t label =
        arguments_.has_int64_labels
            ? static_cast<const std::int64_t*>(labels.data)[row * labels.pitch]
            : static_cast<const std::int32_t*>(labels.data)[row * labels.pitch];
    return check_index(label, classes_for(outputs), row, arguments_.bad_label)
               ? static_cast<int>(label)
               : -1;
  }

  template <class Tile>
  [[nodiscard]] TENURE_DEVICE Tile targets() const {
    if constexpr (!kHasLabels) return block_.template load<Tile>(arguments_.targets);
    const int labels[2] = {label_of(0, Tile::kWidth), label_of(1, Tile::kWidth)};
    return make_tile<Tile>([&](int pair) {
      return float2{one_hot(labels[half_of(pair)], column_of(pair), Tile::kWidth),
                    one_hot(labels[half_of(pair)], column_of(pair) + 1, Tile::kWidth)};
    });
  }

  // These give the derivatives, and this thread's parts of its rows' losses.

  template <class Tile>
  TENURE_DEVICE Tile elementwise(const Tile& outputs, const Tile& targets,
                                 RowValues& losses) const {
    return make_tile<Tile>([&](int pair) {
      const auto x = Formula::at(outputs.at[pair].x, targets.at[pair].x, arguments_.loss.parameter);
      const auto y = Formula::at(outputs.at[pair].y, targets.at[pair].y, arguments_.loss.parameter);
      const float2 terms = without_padding<Tile::kWidth>(pair, {x.loss, y.loss});
      losses.of[half_of(pair)] += terms.x + terms.y;
      return float2{x.derivative, y.derivative};
    });
  }

  /// In the terms of loss/src/cross_entropy/rows.hpp.
  template <class Tile>
  TENURE_DEVICE Tile cross_entropy(const Tile& logits, const Tile& given, RowValues& losses) const {
    const auto targets = make_tile<Tile>([&](int pair) {
      return ((twice(arguments_.loss.kept) * given.at[pair]) + twice(arguments_.loss.spread)) *
             class_weights<Tile::kWidth>(pair);
    });
    const RowValues max = row_maxima(logits);
    const auto powers = make_tile<Tile>([&](int pair) {
      const float2 gap = logits.at[pair] - max.at(pair);  // An infinite logit makes this NaN.
      return float2{quick_exp(gap.x), quick_exp(gap.y)};
    });
    const auto sum_of_powers = [&](bool of_ties) {
      return row_sums<Tile>([&](int pair) {
        const float top = max.of[half_of(pair)];
        return float2{(logits.at[pair].x == top) == of_ties ? powers.at[pair].x : 0,
                      (logits.at[pair].y == top) == of_ties ? powers.at[pair].y : 0};
      });
    };
    const RowValues ties = sum_of_powers(true);
    RowValues rest = sum_of_powers(false);
    const RowValues mass = row_sums<Tile>([&](int pair) { return targets.at[pair]; });
    const RowValues gaps = row_sums<Tile>([&](int pair) {
      const float2 gap = max.at(pair) - logits.at[pair];
      return float2{weighted(targets.at[pair].x, gap.x), weighted(targets.at[pair].y, gap.y)};
    });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      rest.of[half] += ties.of[half] - 1;
      losses.of[half] = (gaps.of[half] + (mass.of[half] * quick_log1p(rest.of[half]))) / 4;
    }
    return make_tile<Tile>([&](int pair) {
      const auto slope = [&, half = half_of(pair)](float power, float target) {
        return cross_entropy_derivative(power, target, mass.of[half], rest.of[half],
                                        reciprocal(1 + rest.of[half]));
      };
      return float2{slope(powers.at[pair].x, targets.at[pair].x),
                    slope(powers.at[pair].y, targets.at[pair].y)};
    });
  }

  template <int kWidth>
  [[nodiscard]] TENURE_DEVICE float2 class_weights(int pair) const {
    const float* all = arguments_.class_weights;
    if (!kHasWeights || all == nullptr) return twice(1);
    return {is_inside<kWidth>(pair, 0) ? all[column_of(pair)] : 0,
            is_inside<kWidth>(pair, 1) ? all[column_of(pair) + 1] : 0};
  }

  template <class Tile>
  TENURE_DEVICE static RowValues row_maxima(const Tile& tile) {
    constexpr float kLowest = std::numeric_limits<float>::lowest();
    RowValues max{{kLowest, kLowest}};
    each_pair<Tile>([&](int pair) {
      float& own = max.of[half_of(pair)];
      if (is_inside<Tile::kWidth>(pair, 0)) own = std::fmax(own, tile.at[pair].x);
      if (is_inside<Tile::kWidth>(pair, 1)) own = std::fmax(own, tile.at[pair].y);
    });
#pragma unroll
    for (float& own : max.of) {
      own = std::fmax(own, __shfl_xor_sync(kAllLanes, own, 1));
      own = std::fmax(own, __shfl_xor_sync(kAllLanes, own, 2));
    }
    return max;
  }

  const Block& block_;
  const NarrowArguments& arguments_;
  double sum_ = 0;
};

}  // namespace tenure::detail
