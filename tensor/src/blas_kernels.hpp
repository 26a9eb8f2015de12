#pragma once

namespace tenure::detail {

/// Whether OpenBLAS had picked its slowest kernels for a recent processor, and now has better ones.
/// It sets a variable of the environment meanwhile, so call it as the program is loaded.
bool correct_blas_kernels() noexcept;

}  // namespace tenure::detail
