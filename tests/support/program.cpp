#include "program.hpp"

#include <chrono>
#include <sstream>
#include <thread>

#include "testing.hpp"

namespace tenure::testing {

void RunningProgram::await(const std::function<bool()>& condition) const {
  while (!condition()) {
    BOOST_REQUIRE_MESSAGE(!has_ended() || condition(), "the program ended: " << errors());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::string RunningProgram::errors() const { return read_file(logs_ / "err"); }

Outcome run_program(const std::string& name, const Arguments& arguments, const fs::path& folder,
                    ErrorsTo errors_to) {
  Outcome outcome = RunningProgram(name, arguments, folder, errors_to).wait();
  BOOST_REQUIRE_MESSAGE(outcome.exit_code >= 0, name << " was killed: " << outcome.err);
  return outcome;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

}  // namespace tenure::testing
