#include "allocation.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <tenure/internal/fail.hpp>

namespace tenure::detail {
namespace {

std::size_t index_of(Access access) noexcept { return static_cast<std::size_t>(access); }

}  // namespace

void fail_asleep(const char* operation) {
  fail(operation, "the pool is asleep; call its wake() first");
}

void Allocation::set_size(std::size_t bytes, bool is_reserved) noexcept {
  const std::scoped_lock lock(lock_);
  size_ = bytes;
  is_reserved_ = is_reserved;
}

// Programs queue work on a buffer's own stream through `get()`. So until the buffer leaves its
// home, others wait for all that the home has queued. Only slices, once the home uses them too, do
// not.
bool Allocation::needs_all_home_work(const Footprint& footprint) const noexcept {
  return home_.stream != nullptr && !home_.stream->is_borrowed() && !has_left_home_ &&
         (footprint == Footprint{} || !home_.uses_parts);
}

void Allocation::log_whole_use(StreamState& stream, Access access, Epoch epoch) {
  Footprint whole;
  log_.open(stream, whole, access);
  log_.close(stream, whole, access, epoch);
}

void Allocation::start_log() {
  if (has_log_) return;
  try {
    for (const Access access : {Access::read, Access::write}) {
      const Epoch epoch = home_.epochs[index_of(access)];
      if (epoch > 0) log_whole_use(*home_.stream, access, epoch);
      for (int open = home_.open[index_of(access)]; open > 0; --open) {
        Footprint whole;
        log_.open(*home_.stream, whole, access);
      }
    }
  } catch (...) {
    log_.clear();
    throw;
  }
  has_log_ = true;
  last_stream_id_ = 0;
}

inline Allocation::Opened Allocation::begin_resident_use(const char* operation,
                                                         const StreamPtr& stream,
                                                         Footprint& footprint, Access access) {
  const std::scoped_lock lock(lock_);
  require_awake(operation);
  footprint = widened(footprint);
  if (home_.stream == nullptr && !host_reads_ && !has_left_home_ && !stream->is_borrowed()) {
    found_home_ = stream;
    home_.stream = stream.get();
  }
  const bool is_home = stream.get() == home_.stream;
  if (is_home) home_.writes = home_.writes || access == Access::write;
  if (!is_home || has_log_ || stream->is_borrowed() || footprint != Footprint{}) {
    return begin_logged_use(stream, footprint, access);
  }
  ++home_.open[index_of(access)];
  return {.is_home = true};
}

Allocation::Opened Allocation::begin_use(const char* operation, const StreamPtr& stream,
                                         Footprint& footprint, Access access) {
  if (!is_paged_) [[likely]]
    return begin_resident_use(operation, stream, footprint, access);
  pin(operation, stream.get(), access);
  try {
    // With an event, spilling waits for this use alone.
    return {true, begin_resident_use(operation, stream, footprint, access).is_home};
  } catch (...) {
    unpin(stream.get(), 0);
    throw;
  }
}

Allocation::Opened Allocation::begin_logged_use(const StreamPtr& stream, Footprint& footprint,
                                                Access access) {
  start_log();
  const bool is_home = stream.get() == home_.stream;
  if (is_home) {
    home_.uses_parts = home_.uses_parts || footprint != Footprint{};
  } else {
    if (needs_all_home_work(footprint)) {
      log_whole_use(*home_.stream, home_.writes ? Access::write : Access::read,
                    home_.stream->known_work());
    }
    has_left_home_ = true;
  }

  // The footprint is followed as it was asked for, and so stands in for no more than that.
  const Footprint asked = footprint;
  log_.for_each_conflict(asked, access, stream.get(), [&](const StreamPtr& other, Epoch epoch) {
    stream->follow(*other, epoch);
  });
  log_.open(*stream, footprint, access);
  if (access == Access::write) log_.forget_covered_by(asked);

  const bool stays = std::exchange(last_stream_id_, stream->id()) == stream->id();
  uses_in_a_row_ = stays ? std::min(uses_in_a_row_ + 1, kSliceUsesToSettle) : 0;
  const bool travels = has_left_home_ &&
                       uses_in_a_row_ < (asked == Footprint{} ? kUsesToSettle : kSliceUsesToSettle);
  return {host_reads_ || stream->is_borrowed() || travels, is_home};
}

void Allocation::end_use(StreamState& stream, const Footprint& footprint, Access access,
                         Epoch epoch) noexcept {
  if (is_paged_) [[unlikely]]
    unpin(&stream, epoch);
  const std::scoped_lock lock(lock_);
  if (&stream == home_.stream) {
    Epoch& latest = home_.epochs[index_of(access)];
    latest = std::max(latest, epoch);
  }
  if (has_log_) {
    log_.close(stream, footprint, access, epoch);
  } else {
    --home_.open[index_of(access)];
  }
}

void Allocation::wait(const char* operation, Footprint footprint, Access access) {
  std::vector<std::pair<StreamPtr, Epoch>> conflicts;
  {
    const std::scoped_lock lock(lock_);
    require_awake(operation);
    footprint = widened(footprint);
    const bool takes_all = needs_all_home_work(footprint);
    if (takes_all && (home_.writes || access == Access::write)) {
      conflicts.emplace_back(home_.stream->shared_from_this(), home_.stream->known_work());
    } else if (!takes_all && (has_log_ || home_.stream != nullptr)) {
      start_log();
      log_.for_each_conflict(footprint, access, nullptr, [&](const StreamPtr& stream, Epoch epoch) {
        conflicts.emplace_back(stream, epoch);
      });
    }
  }
  for (const auto& [stream, epoch] : conflicts) stream->wait_until(epoch);
}

void Allocation::begin_host_use(const char* operation, Access access) {
  if (is_paged_) pin(operation, nullptr, access);
  std::unique_lock lock(lock_);
  ++host_uses_;
  if (!is_asleep_) return;
  lock.unlock();
  end_host_use();
  fail_asleep(operation);
}

void Allocation::end_host_use() noexcept {
  if (is_paged_) unpin(nullptr, 0);
  const std::scoped_lock lock(lock_);
  --host_uses_;
}

HostUse::HostUse(const char* operation, const MemoryUse& use) {
  require_may_block(operation);
  if (!use.allocation) return;
  use.allocation->wait(operation, use.footprint, use.access);
  use.allocation->begin_host_use(operation, use.access);
  allocation_ = &*use.allocation;
}

void Allocation::keep_resident(const char* operation) {
  if (is_paged_) pin_for_life(operation);
  const std::scoped_lock lock(lock_);
  require_awake(operation);
}

bool Allocation::fall_asleep(WaitList& waits) {
  const std::scoped_lock lock(lock_);
  if (host_uses_ > 0 || (has_log_ ? log_.has_open_use() : home_.open != std::array{0, 0}))
    return false;
  is_asleep_ = true;
  for_each_foreign_use([&](const StreamPtr& stream, Epoch epoch) { waits.add(stream, epoch); });
  return true;
}

void Allocation::wake() noexcept {
  const std::scoped_lock lock(lock_);
  is_asleep_ = false;
}

void Allocation::note_work_of(StreamState& stream, bool is_captured) {
  const bool is_home = &stream == home_.stream;
  if (is_home && !stream.is_borrowed()) return;
  const bool skips_event = is_home && !is_captured && may_skip_event();
  const Epoch epoch = skips_event ? stream.timeline().current() : stream.record();
  const std::scoped_lock lock(lock_);
  if (is_home) {
    Epoch& latest = home_.epochs[index_of(Access::write)];
    latest = std::max(latest, epoch);
  } else {
    start_log();
  }
  if (has_log_) log_whole_use(stream, Access::write, epoch);
}

void Allocation::cover_home_work() {
  if (home_.stream->lacks_event_for(home_.epochs[index_of(Access::write)])) home_.stream->record();
}

void Allocation::finish_all_work() noexcept {
  if (home_.stream != nullptr) home_.stream->finish(home_.last_epoch.value_or(last_home_epoch()));
  for_each_foreign_use([](const StreamPtr& stream, Epoch epoch) { stream->finish(epoch); });
}

bool Allocation::has_finished_all_work() {
  if (!home_.last_epoch) home_.last_epoch = last_home_epoch();
  bool has_finished = home_.stream == nullptr || home_.stream->has_finished(*home_.last_epoch);
  for_each_foreign_use([&](const StreamPtr& stream, Epoch epoch) {
    has_finished = stream->has_finished(epoch) && has_finished;
  });
  return has_finished;
}

}  // namespace tenure::detail
