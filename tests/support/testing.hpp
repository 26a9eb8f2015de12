// What every test file needs: a case for each device, and checks of numbers and of errors.
#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <ranges>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <boost/test/unit_test.hpp>

#include <tenure/memory.hpp>

namespace tenure::testing {

/// The fixture of `DEVICE_TEST` and `GPU_TEST`.
struct OnDevice {
  explicit OnDevice(Device where) : device(where), pool(where), stream(where) {}

  Device device;
  MemoryPool pool;
  Stream stream;
};

/// True if there is a GPU, or if TENURE_REQUIRE_GPU says that its absence is a failure.
bool gpu_cases_run();
boost::test_tools::assertion_result gpu_precondition(boost::unit_test::test_unit_id unit);
void for_each_gpu(const std::function<void(Device)>& run);

using Where = std::source_location;

/// Each number must be within `tolerance * max(1, |expected|)`, or the same NaN or infinity.
void check_doubles(const std::vector<double>& actual, const std::vector<double>& expected,
                   double tolerance, const Where& where);

template <std::ranges::range Numbers>
std::vector<double> as_doubles(const Numbers& numbers) {
  std::vector<double> doubles;
  doubles.reserve(std::size(numbers));
  for (const auto& number : numbers) doubles.push_back(static_cast<double>(number));
  return doubles;
}

template <std::ranges::range Actual, std::ranges::range Expected = std::vector<double>>
void check_close(const Actual& actual, const Expected& expected, double tolerance = 1e-5,
                 const Where& where = Where::current()) {
  check_doubles(as_doubles(actual), as_doubles(expected), tolerance, where);
}
inline void check_close(double actual, double expected, double tolerance = 1e-5,
                        const Where& where = Where::current()) {
  check_doubles({actual}, {expected}, tolerance, where);
}
template <std::ranges::range Actual, std::ranges::range Expected = std::vector<double>>
void check_equal(const Actual& actual, const Expected& expected,
                 const Where& where = Where::current()) {
  check_close(actual, expected, 0, where);
}

/// The Euclidean norm of the error, over that of what is expected. All zeros have the error 1.
double relative_error_of(const std::vector<double>& actual, const std::vector<double>& expected);
template <std::ranges::range Actual, std::ranges::range Expected>
double relative_error(const Actual& actual, const Expected& expected) {
  return relative_error_of(as_doubles(actual), as_doubles(expected));
}

void check_contains(std::string_view text, std::string_view part,
                    const Where& where = Where::current());

/// `action` must throw an `Exception` whose message contains `part`.
template <class Exception = InvalidArgument>
void check_throws(const std::function<void()>& action, std::string_view part,
                  const Where& where = Where::current()) {
  std::string message = "(nothing was thrown)";
  try {
    action();
  } catch (const Exception& error) {
    message = error.what();
  }
  check_contains(message, part, where);
}

/// Seeded, and uniform in [low, high).
std::vector<float> random_floats(std::size_t count, unsigned seed, float low = -1, float high = 1);

}  // namespace tenure::testing

#define TENURE_TEST_BODY(name)                       \
  struct name##_body : ::tenure::testing::OnDevice { \
    using OnDevice::OnDevice;                        \
    void run();                                      \
  };

#define TENURE_GPU_CASE(name)                                                                     \
  BOOST_AUTO_TEST_CASE(name##_on_cuda,                                                            \
                       *boost::unit_test::label("cuda") *                                         \
                           boost::unit_test::precondition(::tenure::testing::gpu_precondition)) { \
    ::tenure::testing::for_each_gpu([](::tenure::Device gpu) { name##_body(gpu).run(); });        \
  }

/// A test that runs on each GPU, and is skipped if there is none.
#define GPU_TEST(name) TENURE_TEST_BODY(name) TENURE_GPU_CASE(name) void name##_body::run()

/// A test that runs on the CPU, and as a `GPU_TEST`.
#define DEVICE_TEST(name)                                                             \
  TENURE_TEST_BODY(name)                                                              \
  BOOST_AUTO_TEST_CASE(name##_on_cpu) { name##_body(::tenure::Device::cpu()).run(); } \
  TENURE_GPU_CASE(name)                                                               \
  void name##_body::run()
