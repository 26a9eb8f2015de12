// What every loss takes and returns.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/tensor/index_check.hpp>
#include <tenure/tensor/tensor.hpp>

namespace tenure::detail {
class LossCall;
}  // namespace tenure::detail

namespace tenure {

/// How the losses of the *items* are reduced. Items are rows for cross-entropy, and elements for
/// the other losses. The mean of no items is an error.
enum class Reduction : std::uint8_t {
  none,  ///< Gives one loss for each item.
  sum,
  mean
};

/// The gradient that flows into a loss from later work. It multiplies the gradient, not the loss.
struct Upstream {
  /// One value, or one for each item. Without it, 1. An item whose own value is 0 has the gradient
  /// 0, even if it holds a NaN.
  std::optional<TensorIn> values;
  /// A host scalar that multiplies `values`, as for loss scaling.
  double scale = 1;
};

/// The caller's own memory for results.
struct LossOutputs {
  /// Where the loss goes: one value or, with `Reduction::none`, one for each item. By default it is
  /// allocated from the workspace's pool.
  std::optional<TensorOut> loss;
};

/// The scratch memory and error flag of losses. Calls that share one run one after another.
class TENURE_API LossWorkspace {
 public:
  /// Allocates its scratch memory from `pool`, and later the results too. Does not block.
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
class TENURE_API Loss {
 public:
  /// These copy the loss to the host. They block, and throw as `LossWorkspace::check` does. `read`
  /// needs a single value.
  [[nodiscard]] double read();
  [[nodiscard]] std::vector<double> read_to_vec();

  /// A view of the loss, for further work on the device. The row of a bad label holds NaN. Throws
  /// `InvalidArgument` unless `T` is the working type.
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
