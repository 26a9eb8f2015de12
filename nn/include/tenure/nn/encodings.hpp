// Layers that encode coordinates in [0, 1], by tiny-cuda-nn's formulas. They take their inputs in
// float32 at every precision.
#pragma once

#include <cstdint>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/nn/interpolation.hpp>
#include <tenure/nn/parameter.hpp>

namespace tenure {

struct HashGridOptions {
  std::int64_t levels = 16;
  /// The outputs of each level: 1, 2, 4 or 8.
  std::int64_t features = 2;
  /// A level with more than 2 to this power of vertices is hashed into so many entries. From 3
  /// to 30.
  std::int64_t log2_entries = 19;
  /// The vertices along each axis of the first level, and the factor from each level to the next.
  std::int64_t base_resolution = 16;
  float per_level_scale = 2;
  Interpolation interpolation = Interpolation::linear;
  /// Gives every vertex an entry of its own, whatever `log2_entries` is.
  bool is_dense = false;
  std::uint64_t seed = 0;
};

/// Grids of rising resolution, with trained features at their vertices. The outputs are each
/// level's interpolated features, side by side. Outside the unit cube, the grids wrap around.
struct TENURE_API HashGrid {
  static constexpr std::int64_t kMaxLevels = 64;
  static constexpr std::int64_t kMaxWeights = 1 << 30;

  /// A vector: the levels in order, each entry with its features.
  Parameter weights;
  /// 2, 3 or 4.
  std::int64_t inputs = 0;
  std::int64_t features = 0;
  Interpolation interpolation = Interpolation::linear;
  /// For each level, the cells from 0 to 1. It has `ceil(scale) + 1` vertices along each axis.
  std::vector<float> scales;
  /// For each level, a multiple of 8. With fewer than its vertices, it is hashed, and needs a power
  /// of 2.
  std::vector<std::int64_t> entries;

  /// Draws the weights uniformly from within 1e-4 of zero. Throws `InvalidArgument`, naming the
  /// option, past any limit.
  [[nodiscard]] static HashGrid random(std::int64_t inputs, const HashGridOptions& options = {});

  /// The width of an output row.
  [[nodiscard]] std::int64_t outputs() const { return features * std::ssize(scales); }

  friend bool operator==(const HashGrid&, const HashGrid&) = default;
};

/// `sin(2^k pi x)` and `cos(2^k pi x)` for each k below `frequencies`, for each input x in turn.
struct Frequency {
  static constexpr std::int64_t kMaxFrequencies = 64;

  std::int64_t inputs = 0;
  std::int64_t frequencies = 12;

  friend bool operator==(const Frequency&, const Frequency&) = default;
};

/// A triangle wave from -1 to 1 for each k below `frequencies`, for each input x in turn. Its
/// phase, in turns, is `2^(k - 1) x + k / 4`.
struct TriangleWave {
  std::int64_t inputs = 0;
  /// Up to `Frequency::kMaxFrequencies`.
  std::int64_t frequencies = 12;

  friend bool operator==(const TriangleWave&, const TriangleWave&) = default;
};

/// For each input in turn, a smooth one-hot row: the share of a bump around it that falls in each
/// bin. The last bin borders on the first.
struct OneBlob {
  static constexpr std::int64_t kMaxBins = 4096;

  std::int64_t inputs = 0;
  /// At least 2.
  std::int64_t bins = 16;

  friend bool operator==(const OneBlob&, const OneBlob&) = default;
};

/// The `degree^2` real spherical harmonics of the direction `2 x - 1`, which has three inputs and
/// is not normalised.
struct SphericalHarmonics {
  static constexpr std::int64_t kMaxDegree = 8;

  std::int64_t degree = 4;

  friend bool operator==(const SphericalHarmonics&, const SphericalHarmonics&) = default;
};

}  // namespace tenure
