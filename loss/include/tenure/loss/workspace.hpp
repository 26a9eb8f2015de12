// What every loss takes and returns.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tenure/tensor/index_check.hpp>
#include <tenure/tensor/tensor.hpp>

namespace tenure {

/// What becomes of the losses of the *items*: rows for cross-entropy, elements for the others.
/// The mean of no items is an error.
enum class Reduction : std::uint8_t { none, sum, mean };

/// The gradient that flows into a loss from later work.
struct Upstream {
  /// float32: one value, or one for each item. Without it, 1.
  std::optional<TensorIn> values;
  float scale = 1;
};

namespace detail {

/// The sums of a kernel's blocks, and a count of those that have written theirs.
struct Partials {
  static constexpr int kCapacity = 1024;

  double sums[kCapacity];
  unsigned written;
};

class LossCall;

}  // namespace detail

/// The scratch memory and error flag of losses. Calls that share one run one after another.
class LossWorkspace {
 public:
  /// Results are allocated from `pool` too.
  LossWorkspace(const MemoryPool& pool, const Stream& stream);

  /// Blocks, and throws `InvalidArgument` if a label has been out of range since the last check.
  void check() { labels_.check(); }
  /// The flag behind `check`.
  [[nodiscard]] IndexCheck& labels() noexcept { return labels_; }

 private:
  friend class detail::LossCall;

  PoolPtr<detail::Partials> partials_;
  IndexCheck labels_;
};

/// A loss on the device: a scalar or, with `Reduction::none`, one value for each item.
class Loss {
 public:
  /// These block, and throw as the workspace's `check` does. `read` needs a single value.
  [[nodiscard]] float read();
  [[nodiscard]] std::vector<float> read_to_vec();

  /// For further work on the device. The row of a bad label holds NaN.
  [[nodiscard]] TensorView<const float> view() const { return values_.view(); }

 private:
  friend class detail::LossCall;
  Loss(Tensor<float> values, IndexCheck labels)
      : values_(std::move(values)), labels_(std::move(labels)) {}

  Tensor<float> values_;
  IndexCheck labels_;
};

}  // namespace tenure
