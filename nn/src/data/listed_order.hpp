// A shuffle of few rows takes many rounds, which a GPU's thread would go through one by one at
// every step. So a session lists such an order once for each epoch.
#pragma once

#include <optional>

#include <tenure/internal/kernel.hpp>
#include <tenure/internal/operands.hpp>
#include <tenure/tensor/tensor.hpp>

#include "shuffle.hpp"

namespace tenure::detail {

struct ListOrderKernel {
  RowOrder order;
  std::int64_t total;
  /// `order.numbers()` of each.
  std::int32_t* permuted;
  std::int32_t* listed;
  bool walks = false;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this](std::int64_t number) {
      if (!walks) {
        permuted[number] = static_cast<std::int32_t>(order.permuted(number));
        return;
      }
      std::int32_t row = permuted[number];
      while (row >= total) row = permuted[row];
      listed[number] = row;
    };
  }
  void run(const auto& loop) const {
    loop(Grid{1, order.numbers()}, *this);
    loop(Grid{1, total}, ListOrderKernel{order, total, permuted, listed, true});
  }
};
TENURE_KERNEL(ListOrderKernel);

class ListedOrder {
 public:
  /// The order of a batch, for kernels that are queued while the leases last.
  RowOrder of(const RowRange& range, const MemoryPool& pool, const Stream& stream,
              TensorLeases& leases) {
    const RowOrder order(range);
    // A caller's graph could replace the list at any later time.
    if (!range.shuffled || !order.is_short() || !stream.device().is_cuda() || stream.capturing())
      return order;
    if (!memory_) memory_ = Tensor<std::int32_t>(pool, {2, RowOrder::kShort}, stream).view();
    leases.write(*memory_);
    std::int32_t* list = memory_->get();
    if (range.total != listed_.total || range.key != listed_.key) {
      listed_ = {};
      launch(ListOrderKernel{order, range.total, list + RowOrder::kShort, list}, stream);
      listed_ = range;
    }
    return order.listed_in(list);
  }

 private:
  std::optional<TensorView<std::int32_t>> memory_;
  RowRange listed_{};
};

}  // namespace tenure::detail
