#include <array>
#include <csignal>
#include <cstdlib>
#include <utility>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.hpp"
#include "testing.hpp"

namespace tenure::testing {
namespace {

/// Reads until every process has closed the other side.
std::string drain(int terminal) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = ::read(terminal, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), count);
  }
  ::close(terminal);
  return text;
}

}  // namespace

static_assert(kKilled == -SIGKILL);

fs::path program_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

RunningProgram::RunningProgram(const std::string& name, const Arguments& arguments,
                               const fs::path& folder, ErrorsTo errors_to) {
  Arguments words{program_folder().parent_path() / name};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  fs::path err = logs_ / "err";
  if (errors_to == ErrorsTo::terminal) {
    terminal_ = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    BOOST_REQUIRE(terminal_ >= 0 && ::grantpt(terminal_) == 0 && ::unlockpt(terminal_) == 0);
    err = ::ptsname(terminal_);
  }

  constexpr int kFlags = O_WRONLY | O_CREAT | O_NOCTTY;
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (logs_ / "out").c_str(), kFlags,
                                     0600);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), kFlags, 0600);
  const int error = ::posix_spawn(&child_, argv[0], &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  BOOST_REQUIRE_MESSAGE(error == 0, "cannot start " << words[0]);
}

RunningProgram::~RunningProgram() {
  if (child_ == 0) return;
  kill();
  ::waitpid(child_, nullptr, 0);
}

void RunningProgram::signal(int number) const { ::kill(child_, number); }

void RunningProgram::kill() const { signal(SIGKILL); }

bool RunningProgram::has_ended() const {
  siginfo_t ended{};
  ::waitid(P_PID, child_, &ended, WEXITED | WNOHANG | WNOWAIT);
  return ended.si_pid != 0;
}

Outcome RunningProgram::wait() {
  const std::string shown = terminal_ >= 0 ? drain(terminal_) : "";
  int status = 0;
  BOOST_REQUIRE(::waitpid(std::exchange(child_, 0), &status, 0) > 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(logs_ / "out"),
          terminal_ >= 0 ? shown : errors()};
}

}  // namespace tenure::testing
