// Asking and waiting for several streams at once.
#pragma once

#include <map>
#include <set>

#include "stream_state.hpp"

namespace tenure::detail {

/// Says how far streams have come, and asks the driver about each only once.
class StreamPoll {
 public:
  /// The latest epoch that is known to have finished.
  [[nodiscard]] Epoch finished(StreamState& stream);
  [[nodiscard]] bool has_finished(StreamState& stream, Epoch epoch) {
    return epoch <= stream.timeline().finished() || epoch <= finished(stream);
  }

 private:
  std::set<std::uint64_t> asked_;
};

/// Work to wait for. It is gathered under a lock, and waited for outside it.
class WaitList {
 public:
  void add(const StreamPtr& stream, Epoch epoch);

  [[nodiscard]] bool empty() const noexcept { return waits_.empty(); }
  /// Blocks until some of the work has finished, and forgets that.
  void wait_for_any();
  void wait_for_all();
  /// Whether all the work that has an event has finished. Does not block.
  [[nodiscard]] bool is_ready() const;

 private:
  struct Epochs {
    Epoch earliest;
    Epoch latest;
  };

  /// False if nothing has finished.
  bool forget_finished();

  std::map<StreamPtr, Epochs> waits_;
};

}  // namespace tenure::detail
