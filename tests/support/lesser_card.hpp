// Makes the GPU pass for a lesser one, by standing in front of CUDA through the linker's --wrap.
// With TENURE_TEST_CARD set to t4, a100 or rtx3090, the library is told of that card's capability,
// multiprocessors and shared memory, and is refused what the card would refuse.
#pragma once

namespace tenure::testing {

/// While one exists, cooperative launches are refused, as they may be under MPS.
class NoCooperativeLaunches {
 public:
  NoCooperativeLaunches();
  NoCooperativeLaunches(const NoCooperativeLaunches&) = delete;
  NoCooperativeLaunches& operator=(const NoCooperativeLaunches&) = delete;
  ~NoCooperativeLaunches();

  [[nodiscard]] static int refusals();
};

}  // namespace tenure::testing
