#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tenure/api.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure {

/// How float matrices are multiplied.
enum class Precision : std::uint8_t {
  /// Does not round the operands.
  fp32,
  /// Lets tensor cores round the operands to 10 bits of mantissa. The same as fp32 on the CPU.
  tf32,
  /// Lets tensor cores round the operands to bfloat16. In `matmul` on the CPU, the same as fp32.
  bf16,
};

/// The enumerator's name, such as "tf32".
[[nodiscard]] TENURE_API std::string_view name_of(Precision precision);

struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  /// Scales the product.
  double alpha = 1;
  /// Scales the old contents of `out`. With 0, `out` is not read.
  double beta = 0;
  Precision precision = Precision::fp32;
  /// A pool for scratch memory. On a GPU it speeds up a small output with a long inner dimension.
  std::optional<MemoryPool> scratch;
};

namespace detail {
TENURE_API void matmul(const TensorIn& a, const TensorIn& b, const TensorOut& out,
                       const Stream& stream, const MatmulOptions& options);
}

/// Queues the GEMM `out = alpha a b + beta out` on cuBLASLt or OpenBLAS, accumulating in float or
/// better. The matrices may be sliced or transposed. Throws `InvalidArgument` if `out` overlaps `a`
/// or `b`, if the shapes do not fit, if a matrix has neither contiguous rows nor contiguous
/// columns, or if a dimension or stride is 2^31 or more.
template <TensorLike A, TensorOf<ValueOf<A>> B, WritableTensorOf<ValueOf<A>> Out>
  requires FloatElement<ValueOf<A>>
void matmul(const A& a, const B& b, Out&& out, const Stream& stream,
            const MatmulOptions& options = {}) {
  detail::matmul(a, b, out, stream, options);
}

}  // namespace tenure
