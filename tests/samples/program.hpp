// Running the sample programs as a user would.
#pragma once

#include <string>
#include <vector>

#include "support/files.hpp"

namespace tenure::testing {

using Arguments = std::vector<std::string>;

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
};

enum class ErrorsTo : std::uint8_t { file, terminal };

/// Runs a program of the build's bin/ in `folder`, and waits for it.
Outcome run_program(const std::string& name, const Arguments& arguments, const fs::path& folder,
                    ErrorsTo errors_to = ErrorsTo::file);

std::vector<std::string> split(const std::string& text, char separator);

/// A folder with x.npy, 300 points in the plane; labels.npy, the third of the circle that each
/// lies in; and values.npy, a linear function of each.
class Workshop : public Scratch {
 public:
  Workshop();

  /// Runs the trainer with these words, which are split at spaces.
  [[nodiscard]] Outcome tenure(const std::string& words, ErrorsTo errors_to = ErrorsTo::file) const;

  std::vector<float> points;
  std::vector<std::int64_t> labels;
};

}  // namespace tenure::testing
