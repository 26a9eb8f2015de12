#include "trace.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/round_up.hpp>

namespace tenure::detail {
namespace {

/// The threads count from 1, in the order of their first events.
std::uint32_t thread_number() noexcept {
  static std::atomic<std::uint32_t> threads = 0;
  thread_local const std::uint32_t number = ++threads;
  return number;
}

}  // namespace

void Trace::start(std::size_t events) {
  constexpr std::size_t kMostEvents = std::size_t{1} << 28;
  if (events == 0 || events > kMostEvents)
    fail("Pool::start_trace", "a trace keeps from 1 to ", kMostEvents, " events, not ", events);
  std::array<std::vector<Slot>, kRings> fresh;
  for (std::vector<Slot>& slots : fresh) slots.resize(divide_up(events, kRings));
  for (std::size_t index = 0; index < kRings; ++index) {
    const std::scoped_lock lock(rings_[index].lock);
    rings_[index].slots.swap(fresh[index]);
  }
  kept_events_ = events;
  is_on_ = true;
}

void Trace::add(TraceEvent event) noexcept {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  event.microseconds = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  event.thread = thread_number();
  const std::uint64_t number = latest_.number.fetch_add(1, std::memory_order_relaxed) + 1;
  Ring& ring = rings_[number % kRings];
  const std::scoped_lock lock(ring.lock);
  if (ring.slots.empty()) return;  // This thread has seen the flag before the rings.
  Slot& slot = ring.slots[number / kRings % ring.slots.size()];
  if (slot.number < number) slot = {number, event};
}

std::vector<TraceEvent> Trace::events() {
  // Events that come during the copying, and those that they overwrite, would leave gaps.
  const std::uint64_t last = latest_.number;
  std::uint64_t too_old = last - std::min<std::uint64_t>(last, kept_events_);
  std::vector<Slot> all;
  for (Ring& ring : rings_) {
    const std::scoped_lock lock(ring.lock);
    all.insert(all.end(), ring.slots.begin(), ring.slots.end());
    const std::uint64_t round = kRings * ring.slots.size();
    for (const Slot& slot : ring.slots)
      too_old = std::max(too_old, slot.number - std::min(slot.number, round));
  }
  std::erase_if(all,
                [&](const Slot& slot) { return slot.number <= too_old || slot.number > last; });
  std::ranges::sort(all, {}, &Slot::number);
  std::vector<TraceEvent> events(all.size());
  std::ranges::transform(all, events.begin(), &Slot::event);
  return events;
}

}  // namespace tenure::detail
