// DevicePtr, HostPinnedPtr and PoolPtr. Their operations are those of Buffer.
#pragma once

#include <cstddef>

#include <tenure/memory/buffer.hpp>
#include <tenure/memory/pool.hpp>

namespace tenure {

/// Every owner's memory starts at a multiple of this.
inline constexpr std::size_t kAlignment = 256;

template <class T>
concept Ownable = TriviallyCopyable<T> && !std::is_const_v<T> && alignof(T) <= kAlignment;

/// A move-only buffer. Dropping one is always safe: its memory outlives the work queued on it.
template <Ownable T, MemoryKind Kind>
class Owner : public Buffer<T, Kind> {
 public:
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;

  /// Drops the memory and leaves the owner empty, as moving from it does.
  void reset() noexcept { *this = Owner(); }

 protected:
  Owner() noexcept = default;
  explicit Owner(detail::Region region) noexcept : Buffer<T, Kind>(std::move(region)) {}
  Owner(Owner&&) noexcept = default;
  Owner& operator=(Owner&&) noexcept = default;
  ~Owner() = default;
};

/// Memory straight from the driver; see `DevicePtr` and `HostPinnedPtr`. Dropping it may block.
template <Ownable T, MemoryKind Kind>
class DirectPtr : public Owner<T, Kind> {
 public:
  DirectPtr() noexcept = default;
  /// `count` uninitialised elements. Throws `OutOfMemory`.
  DirectPtr(Device device, std::size_t count)
      : Owner<T, Kind>(detail::allocate(device, Kind, count, sizeof(T))) {}

  /// One element. Blocks.
  [[nodiscard]] static DirectPtr from_value(Device device, const T& value) {
    DirectPtr one(device, 1);
    one.memcpy(std::span(&value, 1));
    return one;
  }

  /// A deep copy. Blocks.
  [[nodiscard]] DirectPtr clone() const {
    DirectPtr copy(this->device(), this->size());
    this->memcpy_to(copy);
    return copy;
  }
};

/// Device memory.
template <class T>
using DevicePtr = DirectPtr<T, MemoryKind::device>;

/// Page-locked host memory, which asynchronous copies need. `span()` reads and writes it.
template <class T>
using HostPinnedPtr = DirectPtr<T, MemoryKind::pinned>;

/// Device memory from a pool, usable on any stream and cheapest on the one it was made for.
/// It keeps that pool and stream alive, and dropping it blocks only if it is the last to do so.
template <Ownable T>
class PoolPtr : public Owner<T, MemoryKind::device> {
 public:
  PoolPtr() noexcept = default;
  /// `count` uninitialised elements. Throws `OutOfMemory`.
  PoolPtr(const MemoryPool& pool, std::size_t count, const Stream& stream)
      : Owner<T, MemoryKind::device>(detail::allocate(pool, stream, count, sizeof(T))) {}

  /// One element, written in stream order.
  [[nodiscard]] static PoolPtr from_value(const MemoryPool& pool, const T& value,
                                          const Stream& stream) {
    PoolPtr one(pool, 1, stream);
    one.fill_async(value, stream);
    return one;
  }

  /// A deep copy from the same pool, queued on this owner's stream.
  [[nodiscard]] PoolPtr clone() const {
    if (!this->region().allocation) return {};
    PoolPtr copy(pool(), this->size(), stream());
    this->memcpy_to_async(copy, stream());
    return copy;
  }

  /// These throw `InvalidArgument` on an owner that is default-made, reset or moved from.
  [[nodiscard]] MemoryPool pool() const { return detail::pool_of(this->region()); }
  [[nodiscard]] Stream stream() const { return detail::stream_of(this->region()); }
};

}  // namespace tenure
