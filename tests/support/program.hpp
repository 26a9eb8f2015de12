// Running programs as a user would.
#pragma once

#include <string>
#include <vector>

#include "files.hpp"

namespace tenure::testing {

using Arguments = std::vector<std::string>;

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
};

enum class ErrorsTo : std::uint8_t { file, terminal };

/// Runs a program of the build, such as "bin/tenure", in `folder`, and waits for it.
Outcome run_program(const std::string& name, const Arguments& arguments, const fs::path& folder,
                    ErrorsTo errors_to = ErrorsTo::file);

std::vector<std::string> split(const std::string& text, char separator);

}  // namespace tenure::testing
