#pragma once

#include <cstdint>
#include <optional>

#include <tenure/tensor/view.hpp>

namespace tenure {

/// How float matrices are multiplied.
enum class Precision : std::uint8_t {
  fp32,
  /// Allows tensor cores to round the factors to 10 bits of mantissa. The same as fp32 on the CPU.
  tf32,
  /// Allows them to round the factors to bfloat16. To `matmul` on the CPU, the same as fp32.
  bf16,
};

struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  /// With 0, `out` is not read.
  double beta = 0;
  Precision precision = Precision::fp32;
  /// Lends scratch memory, with which a GPU is faster at long sums into a small output.
  std::optional<MemoryPool> scratch;
};

namespace detail {
void matmul(const TensorIn& a, const TensorIn& b, const TensorOut& out, const Stream& stream,
            const MatmulOptions& options);
}

/// Queues `out = alpha a b + beta out` on cuBLASLt or OpenBLAS, summing in float or better.
/// The matrices may be sliced or transposed, but `out` must not overlap `a` or `b`.
template <TensorLike A, TensorOf<ValueOf<A>> B, WritableTensorOf<ValueOf<A>> Out>
  requires FloatElement<ValueOf<A>>
void matmul(const A& a, const B& b, Out&& out, const Stream& stream,
            const MatmulOptions& options = {}) {
  detail::matmul(a, b, out, stream, options);
}

}  // namespace tenure
