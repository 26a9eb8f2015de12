#include <algorithm>
#include <array>
#include <limits>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/gemm.hpp>
#include <tenure/internal/kernel.hpp>
#include <tenure/internal/operands.hpp>
#include <tenure/memory/owners.hpp>
#include <tenure/tensor/matmul.hpp>
#include <tenure/tensor/operations.hpp>

namespace tenure::detail {
namespace {

constexpr const char* kMatmul = "matmul";

GemmOperand operand_of(const TensorIn& matrix) {
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  // The stride of an axis of extent 1 is meaningless.
  if (columns == 1 || matrix.stride(1) == 1) {
    return {region_of(matrix).data, rows == 1 ? columns : matrix.stride(0), false};
  }
  if (rows > 1 && matrix.stride(0) != 1) {
    fail(kMatmul, "neither the rows nor the columns of a ", matrix.shape(),
         " matrix are contiguous; copy it with cast first");
  }
  return {region_of(matrix).data, matrix.stride(1), true};
}

GemmOperand transposed(GemmOperand operand) {
  operand.transposed = !operand.transposed;
  return operand;
}

}  // namespace

Precision precision_on([[maybe_unused]] Device device, Precision asked) {
  if constexpr (kHasCuda) {
    if (asked != Precision::fp32 && device.is_cuda() && !has_bf16_units(device)) {
      return Precision::fp32;
    }
  }
  return asked;
}

std::unique_ptr<GemmPlan> plan_gemm(const Gemm& gemm, [[maybe_unused]] Device device) {
  const std::int64_t longest =
      std::max({gemm.m, gemm.n, gemm.k, gemm.a.pitch, gemm.b.pitch, gemm.c_pitch});
  if (longest > std::numeric_limits<std::int32_t>::max()) {
    fail(kMatmul, "a side or stride of ", longest, " is more than BLAS's limit of 2^31 - 1");
  }
  if constexpr (kHasCuda) {
    if (device.is_cuda()) return plan_gemm_on_cuda(gemm, device);
  }
  return plan_gemm_on_cpu(gemm);
}

void matmul(const TensorIn& a, const TensorIn& b, const TensorOut& out, const Stream& stream,
            const MatmulOptions& options) {
  require_rank(kMatmul, "a", a, 2);
  require_rank(kMatmul, "b", b, 2);
  const TensorIn left = options.transpose_a ? a.transposed() : a;
  const TensorIn right = options.transpose_b ? b.transposed() : b;
  if (left.shape()[1] != right.shape()[0]) {
    fail(kMatmul, "cannot multiply ", left.shape(), " by ", right.shape());
  }
  require_shape(kMatmul, "the output", out, {left.shape()[0], right.shape()[1]});
  require_apart(kMatmul, a, out);
  require_apart(kMatmul, b, out);
  const TensorLeases leases(kMatmul, stream, out, a, b);
  if (out.size() == 0) return;
  if (left.shape()[1] == 0) {
    const double zero = 0;  // All bits clear, which is zero in every float type.
    options.beta == 0 ? fill(out, &zero, stream) : scale(out, options.beta, out, stream);
    return;
  }

  const GemmOperand c = operand_of(out);
  Gemm gemm{.type = out.dtype(),
            .precision = options.precision,
            .m = left.shape()[0],
            .n = right.shape()[1],
            .k = left.shape()[1],
            .a = operand_of(left),
            .b = operand_of(right),
            .c = region_of(out).data,
            .c_pitch = c.pitch,
            .alpha = options.alpha,
            .beta = options.beta,
            .may_use_scratch = options.scratch.has_value()};
  if (c.transposed) {  // (A B)' = B' A'
    std::swap(gemm.m, gemm.n);
    gemm.a = transposed(std::exchange(gemm.b, transposed(gemm.a)));
  }

  const auto plan = plan_gemm(gemm, stream.device());
  PoolPtr<std::byte> scratch;
  if (options.scratch) scratch = {*options.scratch, plan->scratch_bytes(), stream};
  plan->launch(scratch.use_on(stream).data(), stream);
}

}  // namespace tenure::detail

std::string_view tenure::name_of(Precision precision) {
  constexpr std::array kNames{"fp32", "tf32", "bf16"};
  return detail::name_among(kNames, precision, "a precision");
}
