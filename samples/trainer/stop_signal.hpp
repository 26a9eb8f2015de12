#pragma once

#include <stdexcept>
#include <string>

namespace trainer {

/// From now on, Ctrl-C and SIGTERM only make a note, for `stop_signal` to find.
void catch_stop_signals();
/// The signal that has come, or 0.
int stop_signal();

/// A run has ended early, in good order. The exit code is the shell's for that signal.
class Stopped : public std::runtime_error {
 public:
  Stopped(int signal, const std::string& message)
      : std::runtime_error(message), exit_code_(128 + signal) {}

  [[nodiscard]] int exit_code() const noexcept { return exit_code_; }

 private:
  int exit_code_;
};

}  // namespace trainer
