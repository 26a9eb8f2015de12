#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <tenure/memory/owners.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure {

/// A move-only, row-major array, stored in a `PoolPtr`. A default-constructed or moved-from tensor
/// has the shape [0].
template <Element T>
class Tensor {
 public:
  using value_type = T;

  Tensor() = default;
  /// Uninitialised elements from `pool`, cheapest to use on `stream`.
  Tensor(const MemoryPool& pool, const Shape& shape, const Stream& stream,
         CallSite site = CallSite::here())
      : memory_(pool, static_cast<std::size_t>(shape.elements()), stream, site), shape_(shape) {}

  /// Uploads exactly `shape.elements()` values, in row-major order. Blocks.
  [[nodiscard]] static Tensor from_values(const MemoryPool& pool, const Shape& shape,
                                          std::span<const T> values, const Stream& stream,
                                          CallSite site = CallSite::here()) {
    Tensor tensor(pool, shape, stream, site);
    tensor.memory_.memcpy(values);
    return tensor;
  }

  Tensor(Tensor&& other) noexcept { *this = std::move(other); }
  Tensor& operator=(Tensor&& other) noexcept {
    memory_ = std::move(other.memory_);
    shape_ = std::exchange(other.shape_, Shape{0});
    return *this;
  }
  ~Tensor() = default;

  /// A deep copy, queued on the stream that this tensor was made for.
  [[nodiscard]] Tensor clone(CallSite site = CallSite::here()) const {
    Tensor copy;
    copy.memory_ = memory_.clone(site);
    copy.shape_ = shape_;
    return copy;
  }

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  [[nodiscard]] std::int64_t size() const noexcept { return shape_.elements(); }
  [[nodiscard]] Device device() const noexcept { return memory_.device(); }

  /// The elements as a flat buffer, for copies and guards.
  [[nodiscard]] auto flat() { return memory_.slice(0, memory_.size()); }
  [[nodiscard]] auto flat() const { return memory_.slice(0, memory_.size()); }
  /// The elements in row-major order. Blocks.
  [[nodiscard]] std::vector<T> read_to_vec() const { return memory_.read_to_vec(); }

  /// The raw pointer and the guards, as in `TensorView`.
  [[nodiscard]] T* get() noexcept { return memory_.get(); }
  [[nodiscard]] const T* get() const noexcept { return memory_.get(); }
  Guard<T> use_on(const Stream& stream) { return memory_.use_on(stream); }
  Guard<const T> read_on(const Stream& stream) const { return memory_.read_on(stream); }

  /// A view of the whole tensor. It shares the memory, and keeps it alive.
  [[nodiscard]] TensorView<T> view() { return {memory_, shape_}; }
  [[nodiscard]] TensorView<const T> view() const { return {memory_, shape_}; }
  operator TensorIn() const { return view(); }

  /// These return views. `TensorIn` describes each of them.
  [[nodiscard]] auto slice(int axis, std::int64_t offset, std::int64_t count) {
    return view().slice(axis, offset, count);
  }
  [[nodiscard]] auto slice(int axis, std::int64_t offset, std::int64_t count) const {
    return view().slice(axis, offset, count);
  }
  [[nodiscard]] auto reshape(const Shape& shape) { return view().reshape(shape); }
  [[nodiscard]] auto reshape(const Shape& shape) const { return view().reshape(shape); }
  [[nodiscard]] auto transposed() { return view().transposed(); }
  [[nodiscard]] auto transposed() const { return view().transposed(); }

 private:
  friend struct detail::Inside;
  [[nodiscard]] const detail::Region& region() const noexcept { return detail::region_of(memory_); }

  PoolPtr<T> memory_;
  Shape shape_{0};
};

}  // namespace tenure
