// What the driver pretends, and what it has been asked.
#pragma once

#include <bitset>
#include <optional>

namespace tenure::testing {

/// It lists these two GPUs too. The first can reach the real ones, and the second cannot.
inline constexpr int kReachingGpu = 62;
inline constexpr int kDistantGpu = 63;

struct Mapping {
  /// Those that were given access.
  std::bitset<kDistantGpu + 1> gpus;
  bool is_for_rdma = false;
};
Mapping& latest_mapping();
/// Whether the card has GPUDirect RDMA, if it is not to say so itself.
std::optional<bool>& assumed_rdma();

}  // namespace tenure::testing
