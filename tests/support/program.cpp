#include "program.hpp"

#include <array>
#include <cstdlib>
#include <sstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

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

Outcome run_program(const std::string& name, const Arguments& arguments, const fs::path& folder,
                    ErrorsTo errors_to) {
  Arguments words{program_folder().parent_path() / name};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  const Scratch logs;
  fs::path err = logs / "err";
  int terminal = -1;
  if (errors_to == ErrorsTo::terminal) {
    terminal = ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    BOOST_REQUIRE(terminal >= 0 && ::grantpt(terminal) == 0 && ::unlockpt(terminal) == 0);
    err = ::ptsname(terminal);
  }

  constexpr int kFlags = O_WRONLY | O_CREAT | O_NOCTTY;
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (logs / "out").c_str(), kFlags, 0600);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), kFlags, 0600);
  pid_t child = 0;
  const int error = ::posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  BOOST_REQUIRE_MESSAGE(error == 0, "cannot start " << words[0]);

  const std::string shown = terminal >= 0 ? drain(terminal) : "";
  int status = 0;
  BOOST_REQUIRE(::waitpid(child, &status, 0) == child && WIFEXITED(status));
  return {WEXITSTATUS(status), read_file(logs / "out"), terminal >= 0 ? shown : read_file(err)};
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

}  // namespace tenure::testing
