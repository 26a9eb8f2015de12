#include "products.hpp"

#include <algorithm>

#include "runtime/add_column_sums.hpp"
#include "runtime/sum_jobs.hpp"
#include "thin_gradients.hpp"

namespace tenure::detail {
namespace {

/// For a product whose sum runs over `depth` of a layer's width, or for its gradient if that is 0.
/// Beyond these limits, BLAS's faster arithmetic outweighs the passes and launches that are saved.
bool is_thin_at(const ExecutionContext& context, std::int64_t rows, const Matrix& weights,
                std::int64_t depth, int tiles = 1) {
  // The kernels count rows in an int.
  constexpr std::int64_t kMaxRows = 1 << 30;
  const auto [shorter, longer] = std::minmax(weights.rows, weights.columns);
  if (context.thin_multiprocessors == 0 || rows > kMaxRows || longer > kMaxThinWidth) return false;
  // One side fits so many tiles, and a block's weights fit L1.
  if (shorter <= std::int64_t{tiles} * side_of(ThinTile::side64) && depth * shorter <= (1 << 14))
    return true;
  const int most_bits = context.precision == Precision::bf16   ? 29
                        : context.precision == Precision::tf32 ? 28
                                                               : 26;
  return shorter * longer * round_up<std::int64_t>(rows, 32) <= (std::int64_t{1} << most_bits);
}

Matrix widened(Matrix matrix, std::int64_t columns) {
  matrix.columns = columns;
  return matrix;
}

}  // namespace

DenseProducts::DenseProducts(const Program& program, const Matrix& inputs, const Matrix& weights,
                             bool is_followed)
    : inputs_(inputs),
      weights_(weights),
      is_thin_(is_thin_at(program.context(), inputs.rows, weights, weights.columns,
                          is_followed ? 2 : 1)),
      padded_(program.context().stream.device().is_cuda()
                  ? Grid{padded_rows_for(weights.rows, weights.columns), weights.pitch}
                  : weights.grid()) {}

void DenseProducts::clear_padding(Program& program, const Matrix& matrix, Grid taken,
                                  StreamId stream_id) {
  if (taken.rows > matrix.rows || taken.columns > matrix.columns)
    program.add_kernel(ClearPaddingKernel{matrix, taken.rows - matrix.rows}, stream_id);
}

void DenseProducts::add_thin(Program& program, const Matrix& left, bool is_forward,
                             const Matrix& result) const {
  if constexpr (kHasCuda) {
    const ExecutionContext& context = program.context();
    const ThinProduct product{left,
                              weights_,
                              is_forward,
                              context.precision,
                              tile_for(context, result.grid()),
                              context.thin_multiprocessors};
    program.begin_chain(result, [product](const Chain& chain, const Stream& stream) {
      launch_thin(product, chain, stream);
    });
  }
}

bool DenseProducts::add_forward(Program& program, const Matrix& result, Epilogue epilogue,
                                void* bias) const {
  if (is_thin_) {
    add_thin(program, inputs_, true, result);
    return true;
  }
  clear_padding(program, inputs_, {inputs_.rows, padded_.columns});
  return program.add_gemm(widened(result, padded_.rows), {.k = padded_.columns,
                                                          .a = inputs_.operand(),
                                                          .b = weights_.transposed(),
                                                          .epilogue = epilogue,
                                                          .vector = bias});
}

void DenseProducts::add_backward(Program& program, const Matrix& gradient,
                                 const Matrix& result) const {
  if (is_thin_at(program.context(), gradient.rows, weights_, weights_.rows)) {
    add_thin(program, gradient, false, result);
    return;
  }
  clear_padding(program, gradient, {gradient.rows, padded_.rows});
  program.add_gemm(widened(result, padded_.columns),
                   {.k = padded_.rows, .a = gradient.operand(), .b = weights_.operand()});
}

void DenseProducts::add_gradients(Program& program, const Matrix& gradient,
                                  const Gradients& to) const {
  if (to.weights && is_thin_at(program.context(), gradient.rows, weights_, 0)) {
    add_thin_gradient(program, {gradient, inputs_, to.weights, to.bias, to.accumulates},
                      to.stream_id);
    return;
  }
  const bool has_bias = to.weights && add_blas_gradient(program, gradient, to);
  if (to.bias && !has_bias) {
    add_column_sums(program, gradient.grid(),
                    BiasGradientJob{gradient, {to.bias.floats(), to.accumulates}}, to.stream_id);
  }
}

bool DenseProducts::add_blas_gradient(Program& program, const Matrix& gradient,
                                      const Gradients& to) const {
  Matrix result = widened(to.weights, padded_.columns);
  result.rows = padded_.rows;
  Gemm gemm{.k = gradient.rows,
            .a = gradient.transposed(),
            .b = inputs_.operand(),
            .epilogue = Epilogue::sum_a,
            .vector = to.bias.data,
            .batch_side = BatchSide::k};
  // Where cuBLASLt splits the sum, it is slow with the bias's gradient as an epilogue.
  constexpr std::int64_t kLongK = 1024;
  const bool has_bias = to.bias && !to.accumulates &&
                        gradient.rows <= std::max(kLongK, 4 * result.rows) &&
                        program.add_gemm(result, gemm, to.stream_id);
  if (!has_bias) {
    gemm.epilogue = Epilogue::none;
    gemm.vector = nullptr;
    gemm.beta = to.accumulates ? 1 : 0;
    program.add_gemm(result, gemm, to.stream_id);
  }
  // The operands' padding has reached that of the results alone.
  clear_padding(program, to.weights, padded_, to.stream_id);
  if (has_bias) clear_padding(program, to.bias, {1, padded_.rows}, to.stream_id);
  return has_bias;
}

}  // namespace tenure::detail
