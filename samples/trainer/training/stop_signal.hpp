#pragma once

#include <stdexcept>
#include <string>

namespace trainer {

/// From now on, Ctrl-C, SIGTERM and SIGHUP are only recorded, for `stop_signal` to return.
void catch_stop_signals();
/// The signal that has been received, or 0 if none has.
int stop_signal();

/// A signal has ended a run early, and the run has shut down cleanly.
class Stopped : public std::runtime_error {
 public:
  Stopped(int signal, const std::string& message) : std::runtime_error(message), signal_(signal) {}

  /// Ends the process by raising the signal again, so that a shell loop around the program ends
  /// too.
  [[noreturn]] void end_process() const;

 private:
  int signal_;
};

}  // namespace trainer
