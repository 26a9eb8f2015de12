#include "testing.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <limits>
#include <random>

namespace tenure::testing {
namespace {

std::string place(const Where& where) {
  return std::string(where.file_name()).append(":").append(std::to_string(where.line()));
}

bool is_close(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance * std::max(1.0, std::abs(expected));
}

}  // namespace

bool gpu_cases_run() {
  const char* required = std::getenv("TENURE_REQUIRE_GPU");
  return Device::best().is_cuda() || (required != nullptr && std::string_view(required) == "1");
}

boost::test_tools::assertion_result gpu_precondition(boost::unit_test::test_unit_id /*unit*/) {
  boost::test_tools::assertion_result result = gpu_cases_run();
  result.message() << "there is no GPU";
  return result;
}

void for_each_gpu(const std::function<void(Device)>& run) {
  BOOST_REQUIRE_MESSAGE(
      Device::best().is_cuda(),
      "TENURE_REQUIRE_GPU=1, but " << Device::why_no_gpu().value_or(NoGpu{}).message);
  for (const Device device : Device::all()) {
    if (!device.is_cuda() || device.why_no_kernels()) continue;
    BOOST_TEST_CONTEXT(device) { run(device); }
  }
}

double relative_error_of(const std::vector<double>& actual, const std::vector<double>& expected) {
  BOOST_REQUIRE_EQUAL(actual.size(), expected.size());
  double errors = 0;
  double squares = std::numeric_limits<float>::min();
  for (std::size_t at = 0; at < expected.size(); ++at) {
    errors += std::pow(actual[at] - expected[at], 2);
    squares += std::pow(expected[at], 2);
  }
  return std::sqrt(errors / squares);
}

void check_doubles(const std::vector<double>& actual, const std::vector<double>& expected,
                   double tolerance, const Where& where) {
  BOOST_REQUIRE_MESSAGE(
      actual.size() == expected.size(),
      place(where) << ": there are " << actual.size() << " numbers, not " << expected.size());
  const auto [got, wanted] = std::ranges::mismatch(
      actual, expected, [tolerance](double a, double b) { return is_close(a, b, tolerance); });
  if (got == actual.end()) {
    BOOST_CHECK_MESSAGE(wanted == expected.end(), place(where));
  } else {
    BOOST_ERROR(place(where) << ": number " << got - actual.begin() << " is "
                             << std::setprecision(10) << *got << ", not " << *wanted);
  }
}

void check_contains(std::string_view text, std::string_view part, const Where& where) {
  BOOST_CHECK_MESSAGE(text.find(part) != std::string_view::npos,
                      place(where) << ": \"" << part << "\" is not in \"" << text << '"');
}

std::vector<float> random_floats(std::size_t count, unsigned seed, float low, float high) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> distribution(low, high);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return distribution(engine); });
  return values;
}

}  // namespace tenure::testing
