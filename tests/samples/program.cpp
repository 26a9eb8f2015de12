#include "program.hpp"

#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <sstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/testing.hpp"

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
  Arguments words{program_folder().parent_path() / "bin" / name};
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

Workshop::Workshop() : points(random_floats(600, 1)) {
  std::vector<float> values;
  for (std::size_t i = 0; i < points.size(); i += 2) {
    const double turns = (std::atan2(points[i], points[i + 1]) / std::numbers::pi / 2) + 0.5;
    labels.push_back(static_cast<std::int64_t>(3 * turns));
    values.push_back((2 * points[i]) - points[i + 1] + 0.5F);
  }
  write("x.npy", npy_file("300, 2", points));
  write("labels.npy", npy_file("300", labels));
  write("values.npy", npy_file("300", values));
}

Outcome Workshop::tenure(const std::string& words, ErrorsTo errors_to) const {
  return run_program("tenure", split(words, ' '), path(), errors_to);
}

}  // namespace tenure::testing
