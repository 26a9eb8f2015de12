#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/memory/owners.hpp>

namespace tenure {

namespace detail {

/// Rows of elements, each padded to `pitch`.
struct TENURE_API PitchedLayout {
  PitchedLayout() noexcept = default;
  /// Throws `OutOfMemory` if they exceed the address space.
  PitchedLayout(std::size_t row_count, std::size_t column_count, std::size_t element_size);

  /// These throw unless `size` is that of the rows without their padding.
  [[nodiscard]] Copy2D from_dense(const char* operation, std::size_t size) const;
  [[nodiscard]] Copy2D to_dense(const char* operation, std::size_t size) const;
  /// Throws unless there is such a row.
  [[nodiscard]] std::size_t start_of(std::size_t row) const;

  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t pitch = 0;
};

}  // namespace detail

/// As cudaMallocPitch: a move-only matrix in device memory, whose rows each start at a multiple of
/// `kPitchAlignment` bytes. It is tracked and dropped as the `DevicePtr` or `PoolPtr` inside it is.
template <Ownable T>
class PitchedPtr {
 public:
  PitchedPtr() noexcept = default;
  /// Uninitialised elements. These throw `OutOfMemory`.
  PitchedPtr(Device device, std::size_t rows, std::size_t columns)
      : layout_(rows, columns, sizeof(T)), memory_(DevicePtr<T>(device, rows * pitch())) {}
  PitchedPtr(const MemoryPool& pool, std::size_t rows, std::size_t columns, const Stream& stream,
             CallSite site = CallSite::here())
      : layout_(rows, columns, sizeof(T)),
        memory_(PoolPtr<T>(pool, rows * pitch(), stream, Alignment(kDefaultAlignment), site)) {}

  PitchedPtr(PitchedPtr&& other) noexcept { *this = std::move(other); }
  PitchedPtr& operator=(PitchedPtr&& other) noexcept {
    layout_ = std::exchange(other.layout_, {});
    memory_ = std::move(other.memory_);
    return *this;
  }
  ~PitchedPtr() = default;

  [[nodiscard]] std::size_t rows() const noexcept { return layout_.rows; }
  [[nodiscard]] std::size_t columns() const noexcept { return layout_.columns; }
  /// The distance between the starts of two rows, in elements and in bytes.
  [[nodiscard]] std::size_t pitch() const noexcept { return layout_.pitch; }
  [[nodiscard]] std::size_t pitch_bytes() const noexcept { return pitch() * sizeof(T); }
  [[nodiscard]] Device device() const noexcept { return memory_.device(); }

  /// As on a buffer.
  [[nodiscard]] T* get() noexcept { return memory_.get(); }
  [[nodiscard]] const T* get() const noexcept { return memory_.get(); }
  Guard<T> use_on(const Stream& stream) { return memory_.use_on(stream); }
  Guard<const T> read_on(const Stream& stream) const { return memory_.read_on(stream); }

  /// Tracked views of all the memory, padding included, and of one row's elements.
  [[nodiscard]] DeviceSlice<T> flat() { return memory_; }
  [[nodiscard]] DeviceSlice<const T> flat() const { return memory_; }
  [[nodiscard]] DeviceSlice<T> row(std::size_t index) {
    return memory_.slice(layout_.start_of(index), columns());
  }
  [[nodiscard]] DeviceSlice<const T> row(std::size_t index) const {
    return memory_.slice(layout_.start_of(index), columns());
  }

  /// These copy as a buffer's do. The other side has `rows() * columns()` elements, with no
  /// padding.
  std::size_t memcpy(std::span<const T> values) {
    return memory_.memcpy_2d(values, layout_.from_dense("memcpy", values.size()));
  }
  template <class U, MemoryKind Kind>
    requires std::same_as<const U, const T>
  std::size_t memcpy_from_async(const Buffer<U, Kind>& from, const Stream& stream) {
    return from.memcpy_2d_to_async(memory_, layout_.from_dense("memcpy_from_async", from.size()),
                                   stream);
  }
  template <WritableBufferOf<T> To>
  std::size_t memcpy_to_async(To&& to, const Stream& stream) const {
    return memory_.memcpy_2d_to_async(to, layout_.to_dense("memcpy_to_async", to.size()), stream);
  }
  [[nodiscard]] std::vector<T> read_to_vec() const {
    std::vector<T> values(rows() * columns());
    memory_.memcpy_2d_to(std::span(values), layout_.to_dense("read_to_vec", values.size()));
    return values;
  }

 private:
  friend struct detail::Inside;
  [[nodiscard]] const detail::Region& region() const noexcept { return detail::region_of(memory_); }

  detail::PitchedLayout layout_;
  DeviceSlice<T> memory_;
};

}  // namespace tenure
