#include "support/program.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::vector<std::string> lines_of_ending(const char* how, Device device) {
  const Outcome outcome = run_program(
      "tests/memory_ending", {how, device.is_cuda() ? std::to_string(device.index()) : "cpu"}, ".");
  BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0 && outcome.err.empty(), outcome.err);
  return split(outcome.out, '\n');
}

}  // namespace

BOOST_AUTO_TEST_SUITE(endings)

DEVICE_TEST(static_owners_with_queued_work_exit_cleanly) {
  BOOST_CHECK_EQUAL(lines_of_ending("static_owners", device).at(0), "reached the end");
}

DEVICE_TEST(the_first_fills_of_a_process_do_not_wait_for_a_busy_stream) {
  BOOST_CHECK_EQUAL(lines_of_ending("first_fills", device).at(0), "reached the end");
}

GPU_TEST(after_an_illegal_address_calls_report_it_and_destructors_do_not_throw) {
  const std::vector<std::string> lines = lines_of_ending("illegal_address", device);
  BOOST_REQUIRE_EQUAL(lines.size(), 5);
  for (std::size_t call = 0; call < 4; ++call)
    check_contains(lines[call], "cudaErrorIllegalAddress");
  BOOST_CHECK_EQUAL(lines.back(), "reached the end");
}

BOOST_AUTO_TEST_SUITE_END()
