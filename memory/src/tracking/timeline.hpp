#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>

#include "backend/backend.hpp"

namespace tenure::detail {

/// Names all the work that a stream had queued by some moment. Later moments have numbers that are
/// no lower, and 0 names no work.
using Epoch = std::uint64_t;

/// A stream's epochs, and the events that end them.
///
/// Noting the current epoch is one load, so tracking needs no event until somebody has to wait.
/// One event then serves every buffer of its epoch and of those before. The calls that are not
/// `noexcept` need a lock.
class Timeline {
 public:
  struct End {
    Epoch epoch = 0;
    EventPtr event;
  };

  /// The epoch of the work queued so far.
  [[nodiscard]] Epoch current() const noexcept { return current_; }
  /// The latest epoch that is known to have finished.
  [[nodiscard]] Epoch finished() const noexcept { return finished_; }
  /// The latest epoch that has finished or has an event.
  [[nodiscard]] Epoch covered() const noexcept {
    return std::max(recorded_.load(), finished_.load());
  }

  /// Ends the current epoch with no event, for a caller who is about to query or synchronize.
  [[nodiscard]] Epoch close() noexcept { return current_++; }
  void note_finished(Epoch epoch) noexcept;

  /// Ends the current epoch with an event.
  Epoch record(BackendStream& stream);
  /// The earliest event that follows a covered epoch. It is null if that has finished.
  [[nodiscard]] End end_of(Epoch epoch) const;
  /// Asks the events how far the stream has come.
  void poll();
  /// For a stream that has finished for good.
  void clear();

 private:
  static constexpr std::size_t kFewEvents = 32;
  /// Past this many unfinished events, a new one takes the place of the latest.
  static constexpr std::size_t kMostEvents = 4096;

  [[nodiscard]] std::deque<End>::const_iterator first_at(Epoch epoch) const;
  [[nodiscard]] bool has_spare() const noexcept;

  std::atomic<Epoch> current_ = 1;
  std::atomic<Epoch> recorded_ = 0;
  std::atomic<Epoch> finished_ = 0;
  /// By epoch. Those that have finished are kept to be recorded again.
  std::deque<End> ends_;
  std::size_t size_to_poll_at_ = kFewEvents;
};

}  // namespace tenure::detail
