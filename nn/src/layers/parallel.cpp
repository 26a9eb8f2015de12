#include <optional>
#include <vector>

#include <tenure/internal/model_walk.hpp>

#include "gate_kernels.hpp"
#include "layer_kernels.hpp"
#include "tape.hpp"

namespace tenure::detail {
namespace {

class ParallelLaunches {
 public:
  /// Adds the forward pass.
  ParallelLaunches(Recorder& recorder, const Parallel& parallel, const Call& call)
      : combine_(parallel.combine), inputs_(call.inputs) {
    Program& program = recorder.program;
    std::int64_t width = 0;
    for (std::size_t index = 0; index < parallel.branches.size(); ++index) {
      const std::int64_t first = combine_ == Combine::concat ? width : 0;
      Trace trace =
          record(recorder, parallel.branches[index], {inside(call.place, index), inputs_});
      width = first + trace.outputs.matrix.columns;
      outputs.follows_trained = outputs.follows_trained || trace.outputs.follows_trained;
      branches_.push_back({std::move(trace), static_cast<std::int64_t>(index), first});
    }
    if (combine_ == Combine::filter) {
      const Value& logits = gate_
                                .emplace(record(recorder, parallel.gate.value(),
                                                {inside(call.place, kGate), inputs_}))
                                .outputs;
      outputs.follows_trained = outputs.follows_trained || logits.follows_trained;
      shares_ = program.allocate_matrix(logits.matrix.grid());
      program.add_kernel(SoftmaxKernel{logits.matrix, shares_});
    }

    outputs.matrix = program.allocate_matrix({branches_.front().outputs().rows, width});
    for (const Branch& branch : branches_) {
      BlendKernel blend = weighted(branch, branch.outputs(), branch.part_of(outputs.matrix));
      blend.adds = combine_ != Combine::concat && branch.index > 0;
      program.add_kernel(blend);
    }
  }

  /// Adds the backward pass.
  Matrix operator()(const BackwardPass& pass, const Matrix& gradient) const {
    Program& program = pass.program;
    Matrix sum;
    const auto go_through = [&](const Trace& trace, const Matrix& of_outputs) {
      const Matrix part = trace.backward(pass, of_outputs);
      if (!pass.needs_gradient_of(inputs_)) return;
      const bool adds = static_cast<bool>(sum);
      if (!adds) sum = program.allocate_matrix(inputs_.matrix.grid());
      program.add_kernel(BlendKernel{part, sum, adds});
    };

    for (const Branch& branch : branches_) {
      if (!pass.needs_gradient_of(branch.trace.outputs)) continue;
      const Matrix own = program.allocate_matrix(branch.outputs().grid());
      program.add_kernel(weighted(branch, branch.part_of(gradient), own));
      go_through(branch.trace, own);
    }
    if (gate_ && pass.needs_gradient_of(gate_->outputs)) {
      go_through(*gate_, add_logits_gradient(program, gradient));
    }
    return sum;
  }

  Value outputs;

 private:
  struct Branch {
    Trace trace;
    std::int64_t index;
    std::int64_t first_column;

    [[nodiscard]] const Matrix& outputs() const { return trace.outputs.matrix; }
    [[nodiscard]] Matrix part_of(const Matrix& whole) const {
      return whole.some_columns(first_column, outputs().columns);
    }
  };

  /// A copy, times what the branch counts for.
  [[nodiscard]] BlendKernel weighted(const Branch& branch, const Matrix& from,
                                     const Matrix& to) const {
    return {.from = from,
            .to = to,
            .factor = combine_ == Combine::avg ? 1 / static_cast<float>(branches_.size()) : 1,
            .row_factors = shares_ ? shares_.some_columns(branch.index, 1) : Matrix{}};
  }

  Matrix add_logits_gradient(Program& program, const Matrix& gradient) const {
    const Matrix result = program.allocate_matrix(shares_.grid());
    for (const Branch& branch : branches_) {
      program.add_kernel(
          ShareGradientKernel{gradient, branch.outputs(), result.some_columns(branch.index, 1)});
    }
    program.add_kernel(SoftmaxBackwardKernel{shares_, result});
    return result;
  }

  Combine combine_;
  Value inputs_;
  std::vector<Branch> branches_;
  std::optional<Trace> gate_;
  Matrix shares_;
};

}  // namespace

Trace record(Recorder& recorder, const Parallel& parallel, const Call& call) {
  ParallelLaunches launches(recorder, parallel, call);
  const Value outputs = launches.outputs;
  return {outputs, std::move(launches)};
}

}  // namespace tenure::detail
