// Models from tiny-cuda-nn 2.0.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <tenure/api.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

struct TinyCudaNnOptions {
  /// Its `n_input_dims` and `n_output_dims`. An encoding alone needs no `outputs`.
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  /// Its flat `params`. Without them, they are drawn from its distributions, by the seed.
  std::optional<std::span<const float>> parameters;
  std::uint64_t seed = 0;
};

/// A model with the outputs of tiny-cuda-nn's. `config` is JSON with an "encoding", a "network" or
/// both; its "loss" and "optimizer" are not read. Throws `InvalidArgument`, naming the key, for
/// what Tenure lacks, and unless the parameters are as many as it needs.
[[nodiscard]] TENURE_API Model from_tiny_cuda_nn(std::string_view config,
                                                 const TinyCudaNnOptions& options);

}  // namespace tenure
