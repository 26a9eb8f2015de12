#include "stop_signal.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <tuple>

namespace trainer {
namespace {

// Any thread may be the one that gets the signal.
std::atomic<int> noted;
static_assert(decltype(noted)::is_always_lock_free);

}  // namespace

void catch_stop_signals() {
  // The handler stays, since a second signal, such as a launcher passes on, must not cut the save.
  struct sigaction action{};
  action.sa_handler = [](int signal) { noted = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN)
    ::sigaction(SIGHUP, &action, nullptr);  // Not under nohup.
  // Ctrl-C also ends whatever reads the progress lines through a pipe.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

void Stopped::end_process() const {
  std::ignore = std::signal(signal_, SIG_DFL);
  std::ignore = std::raise(signal_);
  std::_Exit(128 + signal_);
}

int stop_signal() { return noted; }

}  // namespace trainer
