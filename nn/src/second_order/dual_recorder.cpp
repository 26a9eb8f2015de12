#include "dual_recorder.hpp"

#include <tenure/tensor/operations.hpp>

#include "dual_kernels.hpp"
#include "layers/all.hpp"

namespace tenure::detail {

DualMatrix allocate_dual(Program& program, Grid grid, DType type) {
  return {program.allocate_matrix(grid, type), program.allocate_matrix(grid, type)};
}

Matrix add_zeros(Program& program, Grid grid) {
  const Matrix zeros = program.allocate_matrix(grid);
  program.add(StreamId::main, [view = program.floats_of(zeros)](const Stream& stream) {
    fill(view, 0.0F, stream);
  });
  return zeros;
}

DualTrace record_dual_layer(const Layer& layer, Recorder& recorder, const DualCall& call) {
  return with_layer_definition(layer, [&](auto definition, const auto& own) {
    return definition.record_dual(own, recorder, call);
  });
}

DualTrace record_affine(Program& program, const DualAffine& affine, const DualValue& inputs) {
  const Grid grid = inputs.matrix.grid();
  const DualMatrix outputs = allocate_dual(program, grid);
  program.add_kernel(DualAffineKernel{affine, inputs.matrix, outputs});
  const auto backward = [=](const BackwardPass& pass, const DualMatrix& gradient) {
    const auto terms_for = [&](const DeviceParameter& vector) {
      return vector.gradient ? pass.program.allocate_matrix(grid) : Matrix{};
    };
    const DualAffineKernel kernel{
        affine,   inputs.matrix,           allocate_dual(pass.program, grid, affine.gradient_type),
        gradient, terms_for(affine.scale), terms_for(affine.bias)};
    pass.program.add_kernel(kernel);
    for (const auto& [terms, to] : {std::pair(kernel.scale_terms, affine.scale.gradient),
                                    std::pair(kernel.bias_terms, affine.bias.gradient)}) {
      if (terms) add_column_sums(pass.program, grid, BiasGradientJob{terms, {to.floats(), true}});
    }
    return kernel.result;
  };
  return {{outputs, inputs.follows_trained || affine.scale.gradient || affine.bias.gradient},
          backward};
}

DualTrace record_standardising(Program& program, float epsilon, const DualValue& inputs) {
  const auto add = [epsilon, x = inputs.matrix](Program& to, const DualMatrix& gradient) {
    const DualMatrix result = allocate_dual(to, x.grid());
    to.add_kernel(DualStandardiseKernel{epsilon, x, result, gradient});
    return result;
  };
  return {{add(program, {}), inputs.follows_trained},
          [add](const BackwardPass& pass, const DualMatrix& gradient) {
            return add(pass.program, gradient);
          }};
}

}  // namespace tenure::detail
