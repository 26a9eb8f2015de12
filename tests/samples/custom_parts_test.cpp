#include <nlohmann/json.hpp>

#include "support/program.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

double last_number_of(const char* program, const Arguments& arguments, const fs::path& folder) {
  const Outcome outcome = run_program(program, arguments, folder);
  BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return std::stod(split(outcome.out, ' ').back());
}

void check_custom_samples() {
  const Scratch folder;
  BOOST_CHECK_LT(last_number_of("bin/custom_layer", {"m.entity"}, folder.path()), 1e-2);
  check_close(last_number_of("bin/custom_objective", {}, folder.path()), 0.25, 0.03);
  BOOST_CHECK_LT(last_number_of("bin/custom_optimizer", {}, folder.path()), 1e-3);

  // The trainer has none of the layer's code.
  BOOST_CHECK_EQUAL(
      run_program("bin/tenure", {"convert", "m.entity", "m.safetensors"}, folder.path()).exit_code,
      0);
  const auto model = nlohmann::json::parse(
      run_program("bin/tenure", {"inspect", "m.safetensors", "--json"}, folder.path()).out);
  BOOST_CHECK_EQUAL(model.at("layers").at(1).at("custom_type"), "Snake");
  BOOST_CHECK_EQUAL(model.at("parameters"), 64 + 32 + 33);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(custom_parts)

// The samples take the best device, so these are the same where there is a GPU.
BOOST_AUTO_TEST_CASE(the_samples_learn) { check_custom_samples(); }
GPU_TEST(the_samples_learn_on_a_gpu) { check_custom_samples(); }

BOOST_AUTO_TEST_SUITE_END()
