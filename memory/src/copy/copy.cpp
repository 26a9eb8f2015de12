// Copies and fills, blocking and queued, between any two kinds of memory.
#include <algorithm>
#include <array>
#include <functional>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/memory/detail/lease.hpp>

#include "staging.hpp"
#include "tracking/allocation.hpp"

namespace tenure::detail {
namespace {

Transfer transfer_of(const Region& from, const Region& to, std::size_t row_bytes) {
  return {.to = to.data,
          .from = from.data,
          .row_bytes = row_bytes,
          .to_device = handler_of(to),
          .from_device = handler_of(from)};
}

void copy_now(const Transfer& transfer) {
  const Device device = transfer.to_device.is_cuda() ? transfer.to_device : transfer.from_device;
  if (!try_staged_copy(device, transfer)) backend_of(device).copy(device, transfer);
}

/// The bytes of one side that a transfer touches.
MemoryUse use_by(const Transfer& transfer, const Region& side, std::size_t pitch, Access access) {
  const std::size_t gaps = transfer.rows - 1;
  const bool is_striped = gaps > 0 && pitch > transfer.row_bytes;
  return {side.allocation,
          footprint_of(side, (gaps * pitch) + transfer.row_bytes,
                       is_striped ? Stripes{pitch, transfer.row_bytes} : Stripes{}),
          access};
}

/// With no `stream`, blocks.
void run(const char* operation, const Region& from, const Region& to, const Transfer& transfer,
         const Stream* stream) {
  std::array uses{use_by(transfer, from, transfer.from_pitch, Access::read),
                  use_by(transfer, to, transfer.to_pitch, Access::write)};
  if (stream == nullptr) {
    const HostUse reading(operation, uses[0]);
    const HostUse writing(operation, uses[1]);
    copy_now(transfer);
    return;
  }

  LeaseSet leases(operation, *stream);
  // Unlike a kernel, a copy reaches every GPU.
  for (const Region* side : {&from, &to}) {
    if (side->device.is_cuda() != stream->device().is_cuda()) {
      fail(operation, "a stream on ", stream->device(), " cannot copy memory that belongs to ",
           side->device, "; use the blocking copy");
    }
  }
  if (from.kind == MemoryKind::device && to.kind == MemoryKind::device &&
      from.device != to.device && stream->capturing()) {
    fail(operation, "a copy from ", from.device, " to ", to.device, " cannot be captured");
  }
  for (MemoryUse& use : uses) leases.add(std::move(use));
  if (from.kind == MemoryKind::pinned && to.kind == MemoryKind::pinned) {
    // Between two host buffers, cudaMemcpyAsync would block the caller.
    stream->enqueue([transfer] { transfer.run_on_host(); });
  } else {
    state_of(*stream)->backend().copy(transfer);
  }
}

bool overlap(const std::byte* from, std::size_t from_bytes, const std::byte* to,
             std::size_t to_bytes) {
  return std::less()(from, to + to_bytes) && std::less()(to, from + from_bytes);
}

[[noreturn]] void fail_overlap(const char* operation) {
  fail(operation, "the source and the destination overlap");
}

bool rows_overlap(const Transfer& transfer) {
  // Both sides' rows are in address order, so one pass over them finds any clash.
  for (std::size_t from_row = 0, to_row = 0; from_row < transfer.rows && to_row < transfer.rows;) {
    const std::byte* from = transfer.from + (from_row * transfer.from_pitch);
    const std::byte* to = transfer.to + (to_row * transfer.to_pitch);
    if (overlap(from, transfer.row_bytes, to, transfer.row_bytes)) return true;
    ++(std::less()(from, to) ? from_row : to_row);
  }
  return false;
}

/// Checks that a rectangle with some elements fits one side, and returns its pitch in bytes.
std::size_t pitch_in(const char* operation, const char* side, const Region& region,
                     const Copy2D& rectangle, std::size_t pitch, std::size_t element_size) {
  const std::size_t size = region.bytes / element_size;
  if (pitch == 0) pitch = rectangle.columns;
  if (pitch < rectangle.columns) {
    fail(operation, "the pitch of ", side, ", ", pitch, ", is less than the ", rectangle.columns,
         " columns");
  }
  if (rectangle.columns > size || rectangle.rows - 1 > (size - rectangle.columns) / pitch) {
    fail(operation, rectangle.rows, " rows of ", rectangle.columns, " at a pitch of ", pitch,
         " do not fit the ", size, " elements of ", side);
  }
  return std::min(pitch, size) * element_size;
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
  if (overlap(from.data, bytes, to.data, bytes)) fail_overlap(operation);
  run(operation, from, to, transfer_of(from, to, bytes), stream);
  return size;
}

std::size_t copy_2d(const char* operation, const Region& from, const Region& to, Copy2D rectangle,
                    std::size_t element_size, const Stream* stream) {
  if (rectangle.rows == 0 || rectangle.columns == 0) return 0;
  Transfer transfer = transfer_of(from, to, rectangle.columns * element_size);
  transfer.rows = rectangle.rows;
  transfer.from_pitch =
      pitch_in(operation, "the source", from, rectangle, rectangle.from_pitch, element_size);
  transfer.to_pitch =
      pitch_in(operation, "the destination", to, rectangle, rectangle.to_pitch, element_size);
  if (overlap(from.data, from.bytes, to.data, to.bytes) && rows_overlap(transfer)) {
    fail_overlap(operation);
  }
  run(operation, from, to, transfer, stream);
  return rectangle.rows * rectangle.columns;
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
  if (overlap(pattern.data, pattern.bytes, to.data, to.bytes)) fail_overlap(kOperation);

  const HostUse writing(kOperation, to, Access::write);
  copy_now(transfer_of(pattern, to, pattern.bytes));
  for (std::size_t done = pattern.bytes; done < to.bytes; done *= 2) {
    Transfer doubling = transfer_of(to, to, std::min(done, to.bytes - done));
    doubling.to += done;
    copy_now(doubling);
  }
  return to.bytes / element_size;
}

void fill(const Region& to, std::span<const std::byte> element, const Stream* stream) {
  if (to.bytes == 0) return;
  if (stream != nullptr) {
    const Lease writing("fill_async", to, *stream, Access::write);
    state_of(*stream)->backend().fill({to.data, to.bytes}, to.kind, element);
  } else {
    const HostUse writing("fill", to, Access::write);
    backend_of(handler_of(to)).fill(handler_of(to), {to.data, to.bytes}, element);
  }
}

}  // namespace tenure::detail
