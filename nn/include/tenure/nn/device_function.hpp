// A trained model inside a CUDA kernel of your own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

/// The text of a C++20 header, for nvcc or NVRTC, that needs no other of Tenure's. It depends on
/// the model's layers but not on their parameters, computes as `Path::narrow` does, and defines:
///
///     struct NAME {
///       static constexpr int kInputs, kOutputs;
///       static constexpr unsigned long long kSignature;
///       /// `device_parameters`, on the GPU, at a multiple of 16 bytes.
///       const unsigned* parameters;
///       /// All 32 threads of a warp must call it together, each with a row of its own.
///       __device__ void operator()(const float (&inputs)[kInputs], float (&outputs)[kOutputs])
///       const;
///     };
///
/// Throws `InvalidArgument`, naming the cause, unless the name is an identifier and the narrow path
/// can take the model.
[[nodiscard]] TENURE_API std::string device_header(const Model& model, std::string_view name);

/// The model's parameters, as that struct reads them. Throws `InvalidArgument` unless `signature`
/// is the `kSignature` of a header that this release wrote for such layers.
[[nodiscard]] TENURE_API std::vector<std::uint32_t> device_parameters(const Model& model,
                                                                      std::uint64_t signature);

}  // namespace tenure
