#include "allocation.hpp"

#include <algorithm>

#include "memory/src/backend/restrictions.hpp"
#include "memory/src/fail.hpp"

namespace tenure::detail {

EventPtr Allocation::Use::end() const {
  if (open > 0) return stream->mark_use();
  return event ? event : stream->record();
}

// Put off until the first use, so that making and dropping a block stays cheap.
void Allocation::list_inherited_work() {
  if (!inherits_home_work_) return;
  uses_.push_back({home_->id(), home_, Access::write, 0, nullptr});
  inherits_home_work_ = false;
}

std::vector<Allocation::Use>::iterator Allocation::find(const StreamState& stream, Access access) {
  return std::ranges::find_if(
      uses_, [&](const Use& use) { return use.stream_id == stream.id() && use.access == access; });
}

void Allocation::begin_use(const StreamPtr& stream, Access access) {
  const std::scoped_lock lock(mutex_);
  list_inherited_work();
  if (home_ == nullptr && !marks_each_use_ && !stream->is_borrowed()) {
    found_home_ = stream;
    home_ = stream.get();
  }
  if (stream.get() != home_) marks_each_use_ = true;

  for (Use& use : uses_) {
    if (use.stream_id == stream->id() || !use.conflicts_with(access)) continue;
    const EventPtr end = use.end();
    if (use.open == 0) use.event = end;
    if (end) stream->backend().wait(end);
  }

  if (const auto use = find(*stream, access); use != uses_.end()) {
    ++use->open;
    use->event.reset();
  } else {
    uses_.push_back({stream->id(), stream.get(), access, 1, nullptr});
  }

  // A write follows everything before it, so it stands in for all of that. Reads pile up, one for
  // each stream, until they finish. Nothing may throw now that the use is open.
  std::erase_if(uses_, [access](const Use& use) {
    bool is_needless = access == Access::write;
    if (!is_needless && use.access == Access::read && use.event) {
      ignoring_errors([&] { is_needless = use.event->ready(); });
    }
    return use.open == 0 && is_needless;
  });
}

void Allocation::end_use(StreamState& stream, Access access) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto use = find(stream, access);
  if (--use->open > 0 || !marks_each_use_) return;
  if (!ignoring_errors([&] { use->event = stream.mark_use(); })) {
    ignoring_errors([&] { stream.backend().synchronize(); });
  }
  if (!use->event) uses_.erase(use);
}

void Allocation::note_work_of(StreamState& stream) {
  const std::scoped_lock lock(mutex_);
  if (&stream == home_ && !stream.is_borrowed()) return;
  if (EventPtr end = stream.mark_use()) {
    uses_.push_back({stream.id(), &stream, Access::write, 0, std::move(end)});
  }
}

void Allocation::wait(Access access) {
  std::vector<EventPtr> ends;
  {
    const std::scoped_lock lock(mutex_);
    list_inherited_work();
    for (const Use& use : uses_) {
      if (use.conflicts_with(access)) ends.push_back(use.end());
    }
  }
  std::ranges::for_each(ends, wait_for_event);
}

void Allocation::finish_all_work() noexcept {
  if (std::exchange(inherits_home_work_, false)) home_->finish();
  for (const Use& use : uses_) {
    if (use.event) {
      ignoring_errors([&] { use.event->wait(); });
    } else {
      use.stream->finish();
    }
  }
  uses_.clear();
}

bool Allocation::has_finished_all_work() {
  list_inherited_work();
  for (Use& use : uses_) use.event = use.end();
  std::erase_if(uses_, [](const Use& use) { return !use.event; });
  return forget_finished_uses();
}

void Allocation::forget_uses_on(std::uint64_t stream_id) noexcept {
  std::erase_if(uses_, [stream_id](const Use& use) { return use.stream_id == stream_id; });
}

void Allocation::append_markers(std::vector<EventPtr>& events) const {
  for (const Use& use : uses_) events.push_back(use.event);
}

bool Allocation::forget_finished_uses() {
  while (!uses_.empty() && uses_.back().event->ready()) uses_.pop_back();
  return uses_.empty();
}

void fail_size(const char* operation, std::size_t count, std::size_t element_size) {
  fail<OutOfMemory>(operation, count, " elements of ", element_size,
                    " bytes exceed the address space");
}

}  // namespace tenure::detail
