// The untyped core under every owner and view.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <tenure/api.hpp>
#include <tenure/memory/detail/counted.hpp>
#include <tenure/memory/device.hpp>
#include <tenure/memory/layout.hpp>
#include <tenure/memory/pool.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {
class Allocation;
}  // namespace tenure::detail

namespace tenure::detail {

using AllocationPtr = Ref<Allocation>;

enum class Access : std::uint8_t { read, write };

/// Narrows a range to its first `width` bytes of every `pitch`, as for some columns of a matrix. A
/// pitch of 0 leaves the range whole.
struct Stripes {
  std::size_t pitch = 0;
  std::size_t width = 0;

  friend bool operator==(Stripes, Stripes) = default;
};

struct Region {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  Device device;
  MemoryKind kind = MemoryKind::device;
  /// Owns the memory and knows the work queued on it. Null if the region is untracked.
  AllocationPtr allocation;
  /// The bytes that a strided view covers.
  Stripes stripes;
};

TENURE_API Region allocate(Device device, MemoryKind kind, std::size_t count,
                           std::size_t element_size, std::optional<Alignment> alignment);
TENURE_API Region allocate(const MemoryPool& pool, const Stream& stream, std::size_t count,
                           std::size_t element_size, std::optional<Alignment> alignment,
                           CallSite site);
TENURE_API Region allocate(const PinnedPool& pool, std::size_t count, std::size_t element_size,
                           std::optional<Alignment> alignment, CallSite site);
TENURE_API Region untracked(const void* data, std::size_t count, std::size_t element_size,
                            Device device, MemoryKind kind);
/// Makes an untracked region a tracked one, which ends with a call of `deleter`.
TENURE_API Region adopt(Region region, std::function<void()> deleter);
/// As `adopt`, for host memory that it page-locks until then.
TENURE_API Region pin(Region region, std::function<void()> deleter);
/// These give memory that other processes can map: new, an owner's, or another process's.
TENURE_API Region allocate_shareable(Device device, std::size_t count, std::size_t element_size);
TENURE_API Region make_shareable(const Region& owner);
TENURE_API Region import_memory(Device device, std::string_view ticket, std::size_t element_size);
/// Gives up an owner's memory without freeing it. The owner must then drop the region.
TENURE_API void release(const Region& region);
TENURE_API Region slice(const Region& whole, std::size_t offset, std::size_t count,
                        std::size_t element_size);
[[noreturn]] TENURE_API void fail_index(std::size_t index, std::size_t size);
/// Throws unless the region is a whole number of such elements, and is aligned for them.
TENURE_API void require_elements(const Region& region, std::size_t element_size,
                                 std::size_t alignment);

// These return an owner's new region. As `Owner`'s members, they change nothing if they throw.
TENURE_API Region clone(const Region& owner, CallSite site);
TENURE_API Region resize(const Region& owner, std::size_t count, std::size_t element_size,
                         CallSite site);
TENURE_API Region reserve(const Region& owner, std::size_t count, std::size_t element_size,
                          CallSite site);
TENURE_API Region shrink_to_fit(const Region& owner, CallSite site);
TENURE_API std::size_t capacity_bytes(const Region& owner) noexcept;

/// The pool and stream that a `PoolPtr`'s region came from. They throw if it is empty.
TENURE_API MemoryPool pool_of(const Region& region);
TENURE_API Stream stream_of(const Region& region);

/// Blocks until the host may use the region in the given way.
TENURE_API void wait_for(const char* operation, const Region& region, Access access);

/// With no `count`, the sizes must be equal. With no `stream`, the call blocks.
TENURE_API std::size_t copy(const char* operation, const Region& from, const Region& to,
                            std::optional<std::size_t> count, std::size_t element_size,
                            const Stream* stream);
TENURE_API std::size_t copy_2d(const char* operation, const Region& from, const Region& to,
                               Copy2D rectangle, std::size_t element_size, const Stream* stream);
TENURE_API std::size_t repeat(const Region& pattern, std::size_t times, const Region& to,
                              std::size_t element_size);
TENURE_API void fill(const Region& to, std::span<const std::byte> element, const Stream* stream);

}  // namespace tenure::detail
