// How a call cuts its logits into tiles, and where its scratch memory goes.
#pragma once

#include <cstdint>

#include "job.hpp"

namespace tenure::detail {

/// Where the blocks' terms of the weights' gradient are added up.
enum class WeightSums : std::uint8_t {
  /// In the caller's memory. A 16-bit type is then rounded for each block, so there must be few.
  direct,
  /// In scratch, in float32.
  whole,
  /// Likewise, but a slab at a time, in a sweep of its own that computes the logits once more.
  by_slab,
};

/// The offsets of the arrays that all blocks share, and their end.
struct RowScratch {
  explicit RowScratch(const LinearJob& job);

  std::int64_t counts;
  std::int64_t order;
  std::int64_t unit;
  std::int64_t shifts;
  std::int64_t gradients;
  std::int64_t tallies;
  std::int64_t bytes = 0;
};

/// It follows from the shapes, the layouts and the limit alone. All ranks get the same `block`.
struct Tiling {
  Tiling(const LinearJob& job, std::int64_t slots, std::int64_t classes, WeightSums sums,
         bool copies);

  /// The fastest that fits the limit, for so many slots. Throws if none does.
  static Tiling best(const LinearJob& job, std::int64_t slots);

  /// The parts into which a pass cuts a slab.
  [[nodiscard]] std::int64_t parts_for(std::int64_t classes) const;

  std::int64_t block;
  std::int64_t slab;
  WeightSums weight_sums;
  /// Whether a slab's weights are copied, as BLAS would be slow with them where they are.
  bool copies_weights;

  // Offsets in the scratch, and its end.
  std::int64_t cells;
  std::int64_t hidden;
  std::int64_t weights;
  std::int64_t label_terms;
  std::int64_t label_logits;
  std::int64_t partials;
  std::int64_t of_ranks;
  std::int64_t hidden_gradient;
  std::int64_t weight_gradient;
  std::int64_t bias_gradient;
  std::int64_t ones;
  std::int64_t blas;
  std::int64_t bytes = 0;
};

}  // namespace tenure::detail
