#include "allocation.hpp"
#include "memory/src/backend/restrictions.hpp"
#include "memory/src/fail.hpp"

namespace tenure::detail {
namespace {

/// What must be tracked if `stream` uses the region. Throws if it cannot reach it.
AllocationPtr tracked_part(const char* operation, const Region& region, const Stream& stream) {
  require_outside_host_function(operation);
  if (region.bytes == 0) return {};
  // Pinned memory serves every GPU.
  const bool reaches = region.kind == MemoryKind::pinned
                           ? region.device.is_cuda() == stream.device().is_cuda()
                           : region.device == stream.device();
  if (!reaches) {
    fail(operation, "the memory belongs to ", region.device, " but the stream is on ",
         stream.device());
  }
  return region.allocation;
}

}  // namespace

Lease::Lease(AllocationPtr allocation, const Stream& stream, Access access) : access_(access) {
  if (!allocation) return;
  const StreamPtr& state = state_of(stream);
  if (state->add_to_capture(allocation, access)) return;
  allocation->begin_use(state, access);
  allocation_ = std::move(allocation);
  stream_ = state;
}

Lease::Lease(const char* operation, const Region& region, const Stream& stream, Access access)
    : Lease(tracked_part(operation, region, stream), stream, access) {}

Lease::~Lease() {
  if (allocation_) allocation_->end_use(*stream_, access_);
}

}  // namespace tenure::detail
