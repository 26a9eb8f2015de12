#include "stream_waits.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tenure::detail {

Epoch StreamPoll::finished(StreamState& stream) {
  if (asked_.insert(stream.id()).second) std::ignore = stream.has_finished(stream.known_work());
  return stream.timeline().finished();
}

void WaitList::add(const StreamPtr& stream, Epoch epoch) {
  if (epoch <= stream->timeline().finished()) return;
  Epochs& epochs = waits_.try_emplace(stream, epoch, epoch).first->second;
  epochs = {std::min(epochs.earliest, epoch), std::max(epochs.latest, epoch)};
}

bool WaitList::forget_finished() {
  bool has_progressed = false;
  for (auto next = waits_.begin(); next != waits_.end();) {
    const auto wait = next++;
    auto& [stream, epochs] = *wait;
    if (!stream->has_finished(epochs.earliest)) continue;
    has_progressed = true;
    epochs.earliest = epochs.latest;
    if (stream->has_finished(epochs.latest)) waits_.erase(wait);
  }
  return has_progressed;
}

// CUDA cannot wait for the first of several events, so this polls.
void WaitList::wait_for_any() {
  constexpr std::chrono::microseconds kLongestPause(500);
  const auto has_event = [](const auto& wait) {
    return !wait.first->lacks_event_for(wait.second.earliest);
  };
  for (std::chrono::microseconds pause(10); !empty() && !forget_finished();
       pause = std::min(2 * pause, kLongestPause)) {
    if (waits_.size() > 1 && std::ranges::any_of(waits_, has_event)) {
      std::this_thread::sleep_for(pause);
    } else {
      waits_.begin()->first->wait_until(waits_.begin()->second.earliest);
    }
  }
}

void WaitList::wait_for_all() {
  for (const auto& [stream, epochs] : waits_) stream->wait_until(epochs.latest);
  waits_.clear();
}

bool WaitList::is_ready() const {
  return std::ranges::all_of(waits_, [](const auto& wait) {
    const auto& [stream, epochs] = wait;
    return stream->has_finished(std::min(epochs.latest, stream->known_work()));
  });
}

}  // namespace tenure::detail
