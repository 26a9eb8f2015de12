#pragma once

#include <memory>

#include "arguments.hpp"
#include "layers/recorder.hpp"
#include "optimizers/step_kernels.hpp"
#include "ranks/shard.hpp"
#include "runtime/program.hpp"
#include "source.hpp"

namespace tenure::detail {

struct NarrowPass {
  NarrowVariant variant;
  Shard shard;
  /// For a pass that trains.
  StepState* state = nullptr;
  /// The key of the forward pass that a backward one repeats. Null for any other.
  const std::uint64_t* random_key = nullptr;
  bool accumulates = false;
  /// For a step: where its loss goes and, unless its `state` is null, what follows that.
  float* mean_loss = nullptr;
  FinalizeStepKernel finalize{};
  /// Whether the launches that finish the tables' gradients update those too.
  bool updates_tables = false;
};

/// Adds a narrow kernel, and the launches that finish its gradients. The caller gives the result
/// the batch's matrices, and may change those between runs if the program has no graph.
std::shared_ptr<NarrowArguments> add_narrow_pass(Program& program, DeviceModel& device_model,
                                                 const NarrowPass& pass);

/// The whole model as one layer of the general path. `state` is null unless the pass trains.
Trace record_narrow(Program& program, DeviceModel& device_model, const Shard& shard,
                    const Matrix& inputs, StepState* state);

inline GlobalRows global_rows_of(const Matrix& matrix) { return {matrix.data, matrix.pitch}; }
/// A vector is one column.
inline GlobalRows global_rows_of(const TensorIn& view) {
  return {region_of(view).data, view.stride(0), view.shape().rank() == 2 ? view.stride(1) : 1};
}

}  // namespace tenure::detail
