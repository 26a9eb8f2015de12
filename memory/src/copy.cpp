// Copies and fills, blocking and queued, between any two kinds of memory.
#include <algorithm>
#include <cstring>
#include <functional>

#include <tenure/memory/detail/region.hpp>

#include "allocation.hpp"
#include "fail.hpp"
#include "restrictions.hpp"

namespace tenure::detail {
namespace {

/// The device whose back end must do a blocking operation on the region.
Device handler_of(const Region& region) {
  return region.kind == MemoryKind::device ? region.device : Device::cpu();
}

void copy_now(const Region& from, const Region& to, std::size_t offset, std::size_t bytes) {
  const Device device = handler_of(to).is_cuda() ? handler_of(to) : handler_of(from);
  backend_of(device).copy(device, to.data + offset, from.data, bytes);
}

void copy_later(const char* operation, const Region& from, const Region& to, std::size_t bytes,
                const Stream& stream) {
  require_outside_host_function(operation);
  // Unlike a kernel, a copy reaches every GPU.
  for (const Region* side : {&from, &to}) {
    if (side->device.is_cuda() != stream.device().is_cuda()) {
      fail(operation, "a stream on ", stream.device(), " cannot copy memory that belongs to ",
           side->device, "; use the blocking copy");
    }
  }
  const Lease reading(from.allocation, stream, Access::read);
  const Lease writing(to.allocation, stream, Access::write);
  if (from.kind == MemoryKind::pinned && to.kind == MemoryKind::pinned) {
    // Between two host buffers, cudaMemcpyAsync would block the caller.
    stream.enqueue([to = to.data, from = from.data, bytes] { std::memcpy(to, from, bytes); });
  } else {
    stream.state()->queue().copy(to.data, from.data, bytes);
  }
}

void require_apart(const char* operation, const std::byte* from, std::size_t from_bytes,
                   const std::byte* to, std::size_t to_bytes) {
  if (std::less()(from, to + to_bytes) && std::less()(to, from + from_bytes)) {
    fail(operation, "the source and the destination overlap");
  }
}

}  // namespace

std::size_t copy(const char* operation, const Region& from, const Region& to,
                 std::optional<std::size_t> count, std::size_t element_size, const Stream* stream) {
  const std::size_t from_size = from.bytes / element_size;
  const std::size_t to_size = to.bytes / element_size;
  if (!count && from_size != to_size) {
    fail(operation, "the source has ", from_size, " elements but the destination has ", to_size);
  }
  const std::size_t size = count.value_or(from_size);
  if (size > from_size) fail(operation, "cannot copy ", size, " elements from ", from_size);
  if (size > to_size) fail(operation, "cannot copy ", size, " elements into ", to_size);
  if (size == 0) return 0;
  const std::size_t bytes = size * element_size;
  require_apart(operation, from.data, bytes, to.data, bytes);

  if (stream != nullptr) {
    copy_later(operation, from, to, bytes, *stream);
  } else {
    wait_for(operation, from, Access::read);
    wait_for(operation, to, Access::write);
    copy_now(from, to, 0, bytes);
  }
  return size;
}

std::size_t repeat(const Region& pattern, std::size_t times, const Region& to,
                   std::size_t element_size) {
  constexpr const char* kOperation = "memcpy_repeat";
  const bool fits = pattern.bytes == 0
                        ? to.bytes == 0
                        : to.bytes % pattern.bytes == 0 && to.bytes / pattern.bytes == times;
  if (!fits) {
    fail(kOperation, times, " times ", pattern.bytes / element_size, " elements is not the ",
         to.bytes / element_size, " that the destination has");
  }
  if (to.bytes == 0) return 0;
  require_apart(kOperation, pattern.data, pattern.bytes, to.data, to.bytes);

  wait_for(kOperation, to, Access::write);
  copy_now(pattern, to, 0, pattern.bytes);
  for (std::size_t done = pattern.bytes; done < to.bytes; done *= 2) {
    copy_now(to, to, done, std::min(done, to.bytes - done));
  }
  return to.bytes / element_size;
}

void fill(const Region& to, std::span<const std::byte> element, const Stream* stream) {
  if (to.bytes == 0) return;
  if (stream != nullptr) {
    const Lease writing("fill_async", to, *stream, Access::write);
    stream->state()->queue().fill({to.data, to.bytes}, element);
  } else {
    wait_for("fill", to, Access::write);
    backend_of(handler_of(to)).fill(handler_of(to), {to.data, to.bytes}, element);
  }
}

}  // namespace tenure::detail
