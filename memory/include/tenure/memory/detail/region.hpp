// The untyped core under every owner and view.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <tenure/memory/device.hpp>
#include <tenure/memory/pool.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure {

enum class MemoryKind : std::uint8_t { device, pinned, pageable };

namespace detail {

class Allocation;

enum class Access : std::uint8_t { read, write };

struct Region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  Device device;
  MemoryKind kind = MemoryKind::device;
  /// Owns the memory and knows the work queued on it. Null if the region is untracked.
  std::shared_ptr<Allocation> allocation;
};

/// Orders a stream after the earlier work on a region, and covers what is queued while it lives.
class Lease {
 public:
  /// Throws if the stream cannot reach the region.
  Lease(const char* operation, const Region& region, const Stream& stream, Access access);
  Lease(std::shared_ptr<Allocation> allocation, const Stream& stream, Access access);
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&&) = delete;
  ~Lease();

 private:
  std::shared_ptr<Allocation> allocation_;
  std::shared_ptr<StreamState> stream_;
  Access access_;
};

Region allocate(Device device, MemoryKind kind, std::size_t count, std::size_t element_size);
Region allocate(const MemoryPool& pool, const Stream& stream, std::size_t count,
                std::size_t element_size);
Region untracked(const void* data, std::size_t count, std::size_t element_size, Device device,
                 MemoryKind kind);
Region slice(const Region& whole, std::size_t offset, std::size_t count, std::size_t element_size);

/// The pool and stream that a `PoolPtr`'s region came from. They throw if it is empty.
const MemoryPool& pool_of(const Region& region);
const Stream& stream_of(const Region& region);

/// Blocks until the host may use the region in the given way.
void wait_for(const char* operation, const Region& region, Access access);

/// With no `count`, the sizes must be equal. With no `stream`, the call blocks.
std::size_t copy(const char* operation, const Region& from, const Region& to,
                 std::optional<std::size_t> count, std::size_t element_size, const Stream* stream);
std::size_t repeat(const Region& pattern, std::size_t times, const Region& to,
                   std::size_t element_size);
void fill(const Region& to, std::span<const std::byte> element, const Stream* stream);

}  // namespace detail
}  // namespace tenure
