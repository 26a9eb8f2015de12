#include "allocation.hpp"

#include <algorithm>
#include <cstdint>

#include "fail.hpp"
#include "restrictions.hpp"

namespace tenure::detail {

Allocation::Allocation(std::shared_ptr<StreamState> home)
    : home_(std::move(home)), uses_{{home_.get(), Access::write, 0, nullptr}} {}

std::vector<Allocation::Use>::iterator Allocation::find(const StreamState& stream, Access access) {
  return std::ranges::find_if(
      uses_, [&](const Use& use) { return use.stream == &stream && use.access == access; });
}

void Allocation::begin_use(const std::shared_ptr<StreamState>& stream, Access access) {
  const std::scoped_lock lock(mutex_);
  if (!home_) home_ = stream;
  if (stream != home_) marks_each_use_ = true;

  for (Use& use : uses_) {
    if (use.stream == stream.get() || !use.conflicts_with(access)) continue;
    const MarkerPtr end = use.end();
    if (use.open == 0) use.marker = end;
    stream->queue().wait(end);
  }

  // A write follows everything before it, so it stands in for all of that. Reads pile up, one for
  // each stream, until they finish.
  std::erase_if(uses_, [&](const Use& use) {
    return use.open == 0 && (access == Access::write ||
                             (use.access == Access::read && use.marker && use.marker->reached()));
  });

  if (const auto use = find(*stream, access); use != uses_.end()) {
    ++use->open;
    use->marker.reset();
  } else {
    uses_.push_back({stream.get(), access, 1, nullptr});
  }
}

void Allocation::end_use(StreamState& stream, Access access) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto use = find(stream, access);
  if (--use->open > 0 || !marks_each_use_) return;
  if (!ignoring_errors([&] { use->marker = stream.mark(); })) {
    ignoring_errors([&] { stream.queue().synchronize(); });
    uses_.erase(use);
  }
}

void Allocation::wait(Access access) {
  std::vector<MarkerPtr> ends;
  {
    const std::scoped_lock lock(mutex_);
    for (const Use& use : uses_) {
      if (use.conflicts_with(access)) ends.push_back(use.end());
    }
  }
  for (const MarkerPtr& end : ends) end->wait();
}

std::vector<MarkerPtr> Allocation::foreign_markers() const {
  std::vector<MarkerPtr> markers;
  for (const Use& use : uses_) {
    if (use.stream != home_.get()) markers.push_back(use.marker);
  }
  return markers;
}

std::size_t checked_bytes(const char* operation, std::size_t count, std::size_t element_size) {
  if (count > PTRDIFF_MAX / element_size) {
    fail<OutOfMemory>(operation, count, " elements of ", element_size,
                      " bytes exceed the address space");
  }
  return count * element_size;
}

Lease::Lease(std::shared_ptr<Allocation> allocation, const Stream& stream, Access access)
    : access_(access) {
  if (!allocation || stream.state()->add_to_capture(allocation, access)) return;
  allocation->begin_use(stream.state(), access);
  allocation_ = std::move(allocation);
  stream_ = stream.state();
}

namespace {

/// What must be tracked if `stream` uses the region. Throws if it cannot reach it.
std::shared_ptr<Allocation> tracked_part(const char* operation, const Region& region,
                                         const Stream& stream) {
  require_outside_host_function(operation);
  // Pinned memory serves every GPU.
  const bool reaches = region.kind == MemoryKind::pinned
                           ? region.device.is_cuda() == stream.device().is_cuda()
                           : region.device == stream.device();
  if (!reaches && region.bytes > 0) {
    fail(operation, "the memory belongs to ", region.device, " but the stream is on ",
         stream.device());
  }
  return region.bytes > 0 ? region.allocation : nullptr;
}

}  // namespace

Lease::Lease(const char* operation, const Region& region, const Stream& stream, Access access)
    : Lease(tracked_part(operation, region, stream), stream, access) {}

Lease::~Lease() {
  if (allocation_) allocation_->end_use(*stream_, access_);
}

}  // namespace tenure::detail
