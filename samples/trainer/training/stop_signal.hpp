#pragma once

#include <stdexcept>
#include <string>

namespace trainer {

/// From now on, Ctrl-C, SIGTERM and SIGHUP only make a note, for `stop_signal` to find.
void catch_stop_signals();
/// The signal that has come, or 0.
int stop_signal();

/// A run has ended early, in good order.
class Stopped : public std::runtime_error {
 public:
  Stopped(int signal, const std::string& message) : std::runtime_error(message), signal_(signal) {}

  /// By the signal itself, so that a shell's loop around the program ends too.
  [[noreturn]] void end_process() const;

 private:
  int signal_;
};

}  // namespace trainer
