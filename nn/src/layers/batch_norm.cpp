#include <tenure/internal/model_walk.hpp>

#include "batch_norm_kernels.hpp"
#include "layer_kernels.hpp"
#include "runtime/add_column_sums.hpp"
#include "tape.hpp"

namespace tenure::detail {
namespace {

/// Returns the sums of all ranks, if there are ranks.
JointSums add_statistics(Recorder& recorder, StatisticsJob job) {
  Program& program = recorder.program;
  if (!program.has_ranks()) {
    add_column_sums(program, job.inputs.grid(), job);
    return {};
  }
  const auto sums = program.allocate<double>({job.inputs.columns + 1, 2});
  job.joint = {sums.get(), recorder.shard.counts ? 1.0 : 0.0};
  add_column_sums(program, job.inputs.grid(), job);
  program.add_all_reduce(sums);
  program.add_kernel(JointStatisticsKernel{job});
  return job.joint;
}

void add_joint_corrections(Program& program, NormGradientJob job, JointSums statistics,
                           double weight) {
  const auto sums = program.allocate<double>({job.inputs.columns, 2});
  job.joint = {sums.get(), weight};
  add_column_sums(program, job.inputs.grid(), job);
  program.add_all_reduce(sums);
  program.add_kernel(JointCorrectionsKernel{job, statistics});
}

}  // namespace

Trace record(Recorder& recorder, const BatchNorm& norm, const Call& call) {
  Program& program = recorder.program;
  const Matrix& inputs = call.inputs.matrix;
  const DeviceParameter scale = recorder.weights.find(inside(call.place, kWeight));
  const DeviceParameter bias = recorder.weights.find(inside(call.place, kBias));
  const DeviceParameter mean = recorder.weights.find(inside(call.place, kRunningMean));
  const DeviceParameter variance = recorder.weights.find(inside(call.place, kRunningVariance));
  Normalise normalise{mean.values.floats(), variance.values.floats(), norm.epsilon,
                      scale.values.floats(), bias.values.floats()};

  const bool measures = recorder.trains && mean.pending;
  JointSums joint;
  if (measures) {
    if (recorder.shard.in_all(inputs.rows) < 2) {
      fail("Session", "layer ", call.place, " is a BatchNorm, which cannot train on a single row");
    }
    const Matrix statistics = program.allocate_matrix({2, inputs.columns});
    normalise.means = statistics.floats(0);
    normalise.variances = statistics.floats(1);
    joint =
        add_statistics(recorder, {inputs, normalise, mean.pending.floats(),
                                  variance.pending.floats(), norm.momentum, recorder.bad_input});
  }

  const Matrix outputs = program.allocate_matrix(inputs.grid(), call.output_type);
  const Matrix kept = recorder.trains && needs_preactivations(norm.activation)
                          ? program.allocate_matrix(inputs.grid())
                          : Matrix{};
  program.add_kernel(
      ActivateKernel<Normalise>{norm.activation, {normalise, inputs, kept, outputs}});

  const auto backward = [=, given = call.inputs, activation = norm.activation](
                            const BackwardPass& pass, const Matrix& of_outputs) {
    const NormGradientJob job{
        .inputs = inputs,
        .gradient = add_activation_backward(pass.program, activation, kept ? kept : outputs,
                                            of_outputs, of_outputs.type),
        .normalise = normalise,
        .scale = {scale.gradient.floats(), pass.accumulates},
        .bias = {bias.gradient.floats(), pass.accumulates},
        .corrections = pass.program.allocate_matrix({2, inputs.columns}),
        .share = measures ? 1 / static_cast<double>(inputs.rows) : 0};
    if (joint.data != nullptr && pass.needs_gradient_of(given)) {
      add_joint_corrections(pass.program, job, joint, pass.weight);
    } else {
      add_column_sums(pass.program, inputs.grid(), job);
    }
    if (!pass.needs_gradient_of(given)) return Matrix{};
    const Matrix earlier = pass.program.allocate_matrix(inputs.grid(), inputs.type);
    pass.program.add_kernel(NormBackwardKernel{job, earlier});
    return earlier;
  };
  return {{outputs, call.inputs.follows_trained || scale.gradient || bias.gradient}, backward};
}

}  // namespace tenure::detail
