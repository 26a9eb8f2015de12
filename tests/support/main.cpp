#include <algorithm>
#include <iostream>
#include <span>
#include <string_view>

#include "testing.hpp"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // CTest's SKIP_RETURN_CODE.
  const bool gpu_cases_only = std::ranges::any_of(
      std::span(argv, argc), [](std::string_view flag) { return flag == "--run_test=@cuda"; });
  if (gpu_cases_only && !tenure::testing::gpu_cases_run()) {
    std::cout << "skipped: there is no GPU\n";
    return kSkipped;
  }
  return boost::unit_test::unit_test_main([] { return true; }, argc, argv);
}
