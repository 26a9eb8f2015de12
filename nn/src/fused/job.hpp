// What the fused kernels are told. They take a chain of dense layers through a whole step, or
// through inference, and read the batch from wherever it is.
#pragma once

#include <cstddef>
#include <cstdint>

#include <tenure/memory/stream.hpp>

#include "data/batch_kernels.hpp"
#include "objectives/objective.hpp"
#include "optimizers/update_kernels.hpp"

namespace tenure::detail {

inline constexpr int kMaxFusedLayers = 10;

struct ChainLayer {
  int inputs = 0;
  int outputs = 0;
  Activation activation = Activation::linear;
  /// Multiplies the pre-activations.
  float frequency = 1;
  /// A frozen parameter has values but no gradients, and a missing bias has neither.
  ParameterSlice weights;
  ParameterSlice bias;
};

struct FusedJob {
  ChainLayer layers[kMaxFusedLayers];
  int depth = 0;
  /// The backward pass ends here.
  int first_trained = 0;
  std::int64_t rows = 0;
  BatchSource source;

  /// For inference.
  StridedRows outputs;

  // For a step.
  FusedLoss loss;
  float* mean_loss = nullptr;
  FinalizeStepKernel finalize{};
  /// If false, the kernels leave the gradients for others to all-reduce, clip and apply.
  bool updates = false;

  [[nodiscard]] TENURE_HOST_DEVICE const ChainLayer& last() const { return layers[depth - 1]; }
};

/// What a GPU offers the fused kernels.
struct FusedGpu {
  /// 0 if it cannot run them.
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  /// Whether the card, and this build's code for it, have the narrow kernels' instructions.
  bool has_narrow = true;
  /// Whether CUDA grants a block on every multiprocessor at once. Under MPS, it may not.
  bool launches_together = true;
};

/// It may queue an empty kernel.
FusedGpu fused_gpu(const Stream& stream);

}  // namespace tenure::detail
