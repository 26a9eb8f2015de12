// DevicePtr, HostPinnedPtr and PoolPtr. Their copies, fills and views are those of Buffer.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>

#include <tenure/memory/buffer.hpp>
#include <tenure/memory/export.hpp>
#include <tenure/memory/pool.hpp>

namespace tenure {

/// What an owner may hold.
template <class T>
concept Ownable = TriviallyCopyable<T> && !std::is_const_v<T> && alignof(T) <= kAlignment;

/// A move-only buffer. Dropping one is always safe: its memory outlives the work queued on it.
template <Ownable T, MemoryKind Kind>
class Owner : public Buffer<T, Kind>, public detail::OwnerTag {
 public:
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;

  /// Drops the memory and leaves the owner empty, as moving from it does.
  void reset() noexcept { *this = Owner(); }

  /// How many elements the memory has room for.
  [[nodiscard]] std::size_t capacity() const noexcept {
    return detail::capacity_bytes(this->region()) / sizeof(T);
  }

  // The next three keep the first elements, and change nothing if they throw. When they move to new
  // memory, older views keep the old, and they block unless this is a `PoolPtr`. The owner must not
  // be default-made, reset or moved from.

  /// Within the capacity it moves nothing; beyond that, it moves to exactly `count` elements. New
  /// ones are uninitialised. Memory that a view, guard or graph shares stays in place only if
  /// `reserve` has been called.
  void resize(std::size_t count, CallSite site = CallSite::here()) {
    if (count != this->size())
      *this = Owner(detail::resize(this->region(), count, sizeof(T), site));
  }
  /// Makes the capacity at least `count`.
  void reserve(std::size_t count, CallSite site = CallSite::here()) {
    *this = Owner(detail::reserve(this->region(), count, sizeof(T), site));
  }
  /// Moves to memory of exactly `size()` elements, if the capacity is more.
  void shrink_to_fit(CallSite site = CallSite::here()) {
    *this = Owner(detail::shrink_to_fit(this->region(), site));
  }

  /// Gives up the memory, for you to free, and leaves the owner empty. Throws `InvalidArgument`
  /// while a view, guard or graph shares it, for the memory of a `PinnedPool`, for shareable
  /// memory, and for a GPU's memory that had to be padded to its `Alignment`.
  ///
  /// A `PoolPtr`'s is ready for its stream, and goes to `MemoryPool::deallocate`. For the others
  /// this blocks, and the memory goes to cudaFree, cudaFreeHost, `std::free` on the CPU, or the
  /// deleter that it was adopted with. Memory from `pin` goes to cudaHostUnregister first.
  [[nodiscard]] T* release() {
    detail::release(this->region());
    T* data = this->get();
    reset();
    return data;
  }

  /// Lets other processes import the memory. Unless it is shareable already, the owner first moves
  /// to such memory, which blocks, and throws `InvalidArgument` while a view, guard or graph shares
  /// it. Managed memory is refused, as is all memory under Windows.
  [[nodiscard]] MemoryExport export_memory()
    requires(Kind == MemoryKind::device)
  {
    detail::Region shareable = detail::make_shareable(this->region());
    auto offer = detail::Inside::make<MemoryExport>(shareable, sizeof(T));
    *this = Owner(std::move(shareable));
    return offer;
  }

 protected:
  Owner() noexcept = default;
  explicit Owner(detail::Region region) noexcept : Buffer<T, Kind>(std::move(region)) {}
  Owner(Owner&&) noexcept = default;
  Owner& operator=(Owner&&) noexcept = default;
  ~Owner() = default;
};

/// Memory that belongs to no stream; see `DevicePtr` and `HostPinnedPtr`.
template <Ownable T, MemoryKind Kind>
class DirectPtr : public Owner<T, Kind> {
 public:
  DirectPtr() noexcept = default;
  /// `count` uninitialised elements from the driver. Dropping them may block. Throws `OutOfMemory`.
  DirectPtr(Device device, std::size_t count)
      : Owner<T, Kind>(detail::allocate(device, Kind, count, sizeof(T), {})) {}
  DirectPtr(Device device, std::size_t count, Alignment alignment)
      : Owner<T, Kind>(detail::allocate(device, Kind, count, sizeof(T), alignment)) {}
  /// The same from a pool. Dropping them blocks only if they are the last to keep it alive.
  DirectPtr(const PinnedPool& pool, std::size_t count, CallSite site = CallSite::here())
    requires(Kind == MemoryKind::pinned)
      : Owner<T, Kind>(detail::allocate(pool, count, sizeof(T), {}, site)) {}
  DirectPtr(const PinnedPool& pool, std::size_t count, Alignment alignment,
            CallSite site = CallSite::here())
    requires(Kind == MemoryKind::pinned)
      : Owner<T, Kind>(detail::allocate(pool, count, sizeof(T), alignment, site)) {}

  DirectPtr(const DirectPtr&) = delete;  // DevicePtr and HostPinnedPtr: std::move or clone() them.
  DirectPtr& operator=(const DirectPtr&) = delete;  // DevicePtr, HostPinnedPtr: std::move, clone().
  DirectPtr(DirectPtr&&) noexcept = default;
  DirectPtr& operator=(DirectPtr&&) noexcept = default;
  ~DirectPtr() = default;

  /// One element that holds `value`. Blocks.
  [[nodiscard]] static DirectPtr from_value(Device device, const T& value) {
    DirectPtr one(device, 1);
    one.memcpy(std::span(&value, 1));
    return one;
  }

  /// Takes over memory from elsewhere, such as cudaMalloc. `deleter(data)` runs once the tracked
  /// work on it has ended, where CUDA may be called. If this throws, the memory is still yours.
  template <std::invocable<T*> Deleter>
  [[nodiscard]] static DirectPtr adopt(Device device, T* data, std::size_t count, Deleter deleter) {
    return DirectPtr(detail::adopt(detail::untracked(data, count, sizeof(T), device, Kind),
                                   bound(data, std::move(deleter))));
  }

  /// Page-locks host memory of yours, until the last view is gone and the tracked work has ended.
  /// The memory must last until then, when `deleter(data)` runs if there is one. Throws
  /// `InvalidArgument` if some of it is page-locked already.
  template <std::invocable<T*> Deleter = void (*)(T*)>
  [[nodiscard]] static DirectPtr pin(Device device, T* data, std::size_t count,
                                     Deleter deleter = keep)
    requires(Kind == MemoryKind::pinned)
  {
    return DirectPtr(detail::pin(detail::untracked(data, count, sizeof(T), device, Kind),
                                 bound(data, std::move(deleter))));
  }

  /// Uninitialised elements that `export_memory` need not move. They take a multiple of 2 MiB.
  [[nodiscard]] static DirectPtr shareable(Device device, std::size_t count)
    requires(Kind == MemoryKind::device)
  {
    return DirectPtr(detail::allocate_shareable(device, count, sizeof(T)));
  }
  /// The memory of a `MemoryExport`, once the work that its process has queued on it has finished.
  /// Blocks. Throws `InvalidArgument` if the export has ended, or has another device or size of
  /// elements. The memory lasts until every process has dropped it, or has ended.
  [[nodiscard]] static DirectPtr import_memory(Device device, std::string_view ticket)
    requires(Kind == MemoryKind::device)
  {
    return DirectPtr(detail::import_memory(device, ticket, sizeof(T)));
  }

  /// A deep copy, in the same sort of memory: managed, if that was adopted. Blocks.
  [[nodiscard]] DirectPtr clone(CallSite site = CallSite::here()) const {
    return DirectPtr(detail::clone(this->region(), site));
  }

 private:
  explicit DirectPtr(detail::Region region) noexcept : Owner<T, Kind>(std::move(region)) {}

  static void keep(T* /*data*/) noexcept {}
  template <class Deleter>
  static std::function<void()> bound(T* data, Deleter deleter) {
    return
        [data, kept = std::make_shared<Deleter>(std::move(deleter))] { std::invoke(*kept, data); };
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
  using Base = Owner<T, MemoryKind::device>;

 public:
  PoolPtr() noexcept = default;
  /// `count` uninitialised elements. Throws `OutOfMemory`.
  PoolPtr(const MemoryPool& pool, std::size_t count, const Stream& stream,
          CallSite site = CallSite::here())
      : Base(detail::allocate(pool, stream, count, sizeof(T), {}, site)) {}
  PoolPtr(const MemoryPool& pool, std::size_t count, const Stream& stream, Alignment alignment,
          CallSite site = CallSite::here())
      : Base(detail::allocate(pool, stream, count, sizeof(T), alignment, site)) {}

  PoolPtr(const PoolPtr&) = delete;             // PoolPtr: std::move or clone() it.
  PoolPtr& operator=(const PoolPtr&) = delete;  // PoolPtr: std::move or clone() it.
  PoolPtr(PoolPtr&&) noexcept = default;
  PoolPtr& operator=(PoolPtr&&) noexcept = default;
  ~PoolPtr() = default;

  /// One element, written in stream order.
  [[nodiscard]] static PoolPtr from_value(const MemoryPool& pool, const T& value,
                                          const Stream& stream, CallSite site = CallSite::here()) {
    PoolPtr one(pool, 1, stream, site);
    one.fill_async(value, stream);
    return one;
  }

  /// A deep copy from the same pool, queued on this owner's stream.
  [[nodiscard]] PoolPtr clone(CallSite site = CallSite::here()) const {
    return PoolPtr(detail::clone(this->region(), site));
  }

  /// What it was made with. These throw `InvalidArgument` on an owner that is default-made, reset
  /// or moved from.
  [[nodiscard]] MemoryPool pool() const { return detail::pool_of(this->region()); }
  [[nodiscard]] Stream stream() const { return detail::stream_of(this->region()); }

 private:
  explicit PoolPtr(detail::Region region) noexcept : Base(std::move(region)) {}
};

}  // namespace tenure
