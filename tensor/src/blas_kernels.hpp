#pragma once

namespace tenure::detail {

/// Switches OpenBLAS to better kernels if it picked its slowest for a recent processor, and returns
/// whether it did. It briefly sets an environment variable, so call it as the program is loaded.
bool correct_blas_kernels() noexcept;

}  // namespace tenure::detail
