// Running programs as a user would.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "files.hpp"

namespace tenure::testing {

using Arguments = std::vector<std::string>;

struct Outcome {
  /// Or minus the signal that killed it.
  int exit_code;
  std::string out;
  std::string err;
};

/// The exit code after `RunningProgram::kill`.
inline constexpr int kKilled = -9;

enum class ErrorsTo : std::uint8_t { file, terminal };

/// A program of the build, such as "bin/tenure", started in `folder`. It is killed with this
/// object.
class RunningProgram {
 public:
  RunningProgram(const std::string& name, const Arguments& arguments, const fs::path& folder,
                 ErrorsTo errors_to = ErrorsTo::file);
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  ~RunningProgram();

  void kill() const;
  /// Not on Windows.
  void signal(int number) const;
  /// Polls, and fails the test if the program ends first.
  void await(const std::function<bool()>& condition) const;
  /// What it has written to a file so far.
  [[nodiscard]] std::string errors() const;
  Outcome wait();

 private:
  [[nodiscard]] bool has_ended() const;

  Scratch logs_;
#ifdef _WIN32
  void* child_ = nullptr;
#else
  int terminal_ = -1;
  int child_ = 0;
#endif
};

/// Waits for such a program, which must end by itself.
Outcome run_program(const std::string& name, const Arguments& arguments, const fs::path& folder,
                    ErrorsTo errors_to = ErrorsTo::file);

std::vector<std::string> split(const std::string& text, char separator);

}  // namespace tenure::testing
