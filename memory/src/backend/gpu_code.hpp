// Which cards a build's kernels run on. CUDA would tell only after taking memory on the card.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenure/memory/device.hpp>

namespace tenure::detail {

/// Versions are as CUDA gives them, such as 12040 for 12.4.
struct CudaSetup {
  /// As CMake writes them, with spaces between: "80-real 90". Empty if any card will do.
  std::string_view architectures;
  int toolkit = 0;
  /// The latest CUDA that the driver knows; 0 if there is no driver.
  int driver = 0;
};

/// For a CUDA runtime that finds its driver insufficient.
[[nodiscard]] NoGpu why_no_driver(const CudaSetup& setup);

/// `capability` is such as 86, for sm_86. Returns nullopt if the kernels run there.
[[nodiscard]] std::optional<NoGpu> why_no_code(const CudaSetup& setup, int capability);

}  // namespace tenure::detail
