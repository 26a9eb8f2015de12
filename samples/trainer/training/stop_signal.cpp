#include "stop_signal.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <tuple>

#ifdef _WIN32
#include <windows.h>
#endif

namespace trainer {
namespace {

// The last signal received. It is atomic, since the handler may run on any thread.
std::atomic<int> noted;
static_assert(decltype(noted)::is_always_lock_free);

}  // namespace

void catch_stop_signals() {
  // The handler stays installed, since a second signal, such as one that a launcher forwards, must
  // not interrupt the save.
#ifdef _WIN32
  const PHANDLER_ROUTINE handler = [](DWORD event) -> BOOL {
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) return FALSE;
    noted = SIGINT;
    return TRUE;
  };
  ::SetConsoleCtrlHandler(handler, TRUE);
#else
  struct sigaction action{};
  action.sa_handler = [](int signal) { noted = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN)
    ::sigaction(SIGHUP, &action, nullptr);  // Under nohup, SIGHUP stays ignored.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
#endif
}

void Stopped::end_process() const {
  std::ignore = std::signal(signal_, SIG_DFL);
  std::ignore = std::raise(signal_);
  std::_Exit(128 + signal_);
}

int stop_signal() { return noted; }

}  // namespace trainer
