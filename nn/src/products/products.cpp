#include "products.hpp"

#include <algorithm>

#include "runtime/add_column_sums.hpp"
#include "runtime/partial_sums.hpp"
#include "runtime/sum_jobs.hpp"
#include "runtime/weights_layout.hpp"
#include "thin.hpp"

namespace tenure::detail {
namespace {

/// Where BLAS's faster arithmetic outweighs the passes and launches that thin products save.
struct ThinLimits {
  /// Multiplications for each number of the inputs and outputs.
  double intensity;
  double gradient_intensity;
  /// Multiplications in all.
  double work;
};

ThinLimits limits_at(Precision precision) {
  if (precision == Precision::bf16) return {80, 64, 0x1p29};
  return precision == Precision::tf32 ? ThinLimits{64, 64, 0x1p28} : ThinLimits{32, 32, 0x1p26};
}

bool is_thin_at(const ExecutionContext& context, std::int64_t rows, const Matrix& weights,
                bool for_gradients) {
  // The kernels count rows in an int.
  constexpr std::int64_t kMaxRows = 1 << 30;
  if (context.thin_multiprocessors == 0 || rows > kMaxRows ||
      std::max(weights.rows, weights.columns) > kMaxThinWidth)
    return false;
  const ThinLimits limits = limits_at(context.precision);
  const auto count = static_cast<double>(weights.rows * weights.columns);
  return count <= (for_gradients ? limits.gradient_intensity : limits.intensity) *
                      static_cast<double>(weights.rows + weights.columns) ||
         count * static_cast<double>(round_up<std::int64_t>(rows, 32)) <= limits.work;
}

std::int64_t tiles_in(Grid result, ThinTile tile) {
  const std::int64_t side = side_of(tile);
  return divide_up(result.rows, side) * divide_up(result.columns, side);
}

/// The larger, if that leaves no multiprocessor idle when taken `parts` times.
ThinTile tile_for(const ExecutionContext& context, Grid result, std::int64_t parts = 1) {
  const bool are_enough =
      tiles_in(result, ThinTile::side64) * parts >= context.thin_multiprocessors;
  return are_enough ? ThinTile::side64 : ThinTile::side32;
}

}  // namespace

DenseProducts::DenseProducts(const Program& program, const Matrix& inputs, const Matrix& weights)
    : inputs_(inputs),
      weights_(weights),
      is_thin_(is_thin_at(program.context(), inputs.rows, weights, false)),
      has_thin_gradients_(is_thin_at(program.context(), inputs.rows, weights, true)),
      pads_(program.context().stream.device().is_cuda()) {}

Matrix DenseProducts::widened(Matrix matrix) const {
  matrix.columns = padded(matrix.columns);
  return matrix;
}

void DenseProducts::clear_padding(Program& program, const Matrix& matrix, StreamId stream_id,
                                  bool has_padded_rows) const {
  if (padded(matrix.columns) > matrix.columns ||
      (has_padded_rows && padded(matrix.rows) > matrix.rows)) {
    program.add_kernel(ClearPaddingKernel{matrix, has_padded_rows}, stream_id);
  }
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
    if (epilogue == Epilogue::none) add_thin(program, inputs_, true, result);
    return epilogue == Epilogue::none;
  }
  clear_padding(program, inputs_);
  return program.add_gemm(widened(result), {.k = padded(inputs_.columns),
                                            .a = inputs_.operand(),
                                            .b = weights_.transposed(),
                                            .epilogue = epilogue,
                                            .vector = bias});
}

void DenseProducts::add_backward(Program& program, const Matrix& gradient,
                                 const Matrix& result) const {
  if (is_thin_) {
    add_thin(program, gradient, false, result);
    return;
  }
  clear_padding(program, gradient);
  program.add_gemm(
      widened(result),
      {.k = padded(gradient.columns), .a = gradient.operand(), .b = weights_.operand()});
}

void DenseProducts::add_gradients(Program& program, const Matrix& gradient,
                                  const Gradients& to) const {
  if (to.weights && has_thin_gradients_) {
    add_thin_gradients(program, gradient, to);
    return;
  }
  const bool has_bias = to.weights && add_blas_gradient(program, gradient, to);
  if (to.bias && !has_bias) {
    add_column_sums(program, gradient.grid(),
                    BiasGradientJob{gradient, {to.bias.floats(), to.accumulates}}, to.stream_id);
  }
}

void DenseProducts::add_thin_gradients(Program& program, const Matrix& gradient,
                                       const Gradients& to) const {
  if constexpr (kHasCuda) {
    // Fewer rows than this do not repay the launch that adds up the parts.
    constexpr std::int64_t kRowsWorthParts = 1024;
    constexpr std::int64_t kAtOnce = ThinGradient::kRowsAtOnce;
    const ExecutionContext& context = program.context();
    const Grid grid = to.weights.grid();
    const std::int64_t most = gradient.rows > kRowsWorthParts ? gradient.rows / (2 * kAtOnce) : 1;
    ThinTile tile = tile_for(context, grid, most);
    if (std::max(grid.rows, grid.columns) <= side_of(ThinTile::side32)) tile = ThinTile::side32;
    const std::int64_t blocks = std::int64_t{context.thin_multiprocessors} * resident_blocks(tile);
    const std::int64_t wanted = std::clamp<std::int64_t>(blocks / tiles_in(grid, tile), 1, most);
    const std::int64_t part_rows = round_up(divide_up(gradient.rows, wanted), kAtOnce);
    const std::int64_t parts = divide_up(gradient.rows, part_rows);

    ThinGradient job{gradient,         inputs_, context.precision, tile, part_rows, to.weights,
                     to.bias.floats(), 0,       to.accumulates};
    PartialSums sums{.blocks = static_cast<int>(parts), .accumulates = to.accumulates};
    if (parts > 1) {
      sums.append(to.weights);
      const int bias_offset = sums.partial_size;
      if (to.bias) sums.append(to.bias);
      float* partials = program.allocate<float>({parts, sums.partial_size}).get();
      sums.partials = partials;
      job.of_weights.data = partials;
      job.of_bias = to.bias ? partials + bias_offset : nullptr;
      job.part_floats = sums.partial_size;
      job.accumulates = false;
    }
    program.add(to.stream_id, [job](const Stream& stream) { launch_thin(job, stream); });
    if (parts > 1)
      program.add(to.stream_id,
                  [sums](const Stream& stream) { launch_partial_sums(sums, stream); });
  }
}

bool DenseProducts::add_blas_gradient(Program& program, const Matrix& gradient,
                                      const Gradients& to) const {
  Matrix result = widened(to.weights);
  result.rows = padded(result.rows);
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
  clear_padding(program, to.weights, to.stream_id, true);
  if (has_bias) clear_padding(program, to.bias, to.stream_id);
  return has_bias;
}

}  // namespace tenure::detail
