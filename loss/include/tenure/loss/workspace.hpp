// What every loss takes and returns.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tenure/tensor/index_check.hpp>
#include <tenure/tensor/tensor.hpp>

namespace tenure::detail {
class LossCall;
}  // namespace tenure::detail

#pragma GCC visibility push(default)
namespace tenure {

/// What becomes of the losses of the *items*: rows for cross-entropy, elements for the others.
/// The mean of no items is an error.
enum class Reduction : std::uint8_t {
  none,  ///< Each item keeps its own.
  sum,
  mean
};

/// The gradient that flows into a loss from later work. It multiplies the gradient, not the loss.
struct Upstream {
  /// One value, or one for each item. Without it, 1. An item whose own value is 0 has the gradient
  /// 0, even if it holds a NaN.
  std::optional<TensorIn> values;
  /// A further factor, from the host.
  double scale = 1;
};

/// The caller's own memory for results.
struct LossOutputs {
  /// One value or, with `Reduction::none`, one for each item. Without it, the workspace's pool
  /// gives the memory.
  std::optional<TensorOut> loss;
};

/// The scratch memory and error flag of losses. Calls that share one run one after another.
class LossWorkspace {
 public:
  /// Takes its memory from `pool`, and later that of results too. Does not block.
  LossWorkspace(const MemoryPool& pool, const Stream& stream);

  /// Blocks, and throws `InvalidArgument` if a label has been out of range since the last check.
  void check() { labels_.check(); }

 private:
  friend struct detail::Inside;
  friend class detail::LossCall;
  auto& state() noexcept { return detail::state_of(labels_); }

  PoolPtr<std::byte> scratch_;
  IndexCheck labels_;
};

/// A loss on the device: one value or, with `Reduction::none`, one for each item.
class Loss {
 public:
  /// These copy it to the host. They block, and throw as the workspace's `check` does. `read` needs
  /// a single value.
  [[nodiscard]] double read();
  [[nodiscard]] std::vector<double> read_to_vec();

  /// For further work on the device. The row of a bad label holds NaN. Throws `InvalidArgument`
  /// unless `T` is the working type.
  template <FloatElement T = float>
  [[nodiscard]] TensorView<const T> view() const {
    return TensorView<const T>::checked(values_);
  }

 private:
  friend class detail::LossCall;
  Loss(TensorIn values, IndexCheck labels)
      : values_(std::move(values)), labels_(std::move(labels)) {}

  TensorIn values_;
  IndexCheck labels_;
};

}  // namespace tenure
#pragma GCC visibility pop
