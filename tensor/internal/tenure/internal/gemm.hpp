// Matrix products planned once and launched many times. Under both matmul and the layers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <tenure/tensor/matmul.hpp>

namespace tenure::detail {

/// Work that a back end may do in the same call as the product.
///
/// ReLU's gradient is not among them: on Hopper, cuBLASLt does that in a second kernel, and slowly.
enum class Epilogue : std::uint8_t {
  none,
  /// Adds `vector`, of length n, to each row.
  bias,
  /// Applies ReLU, which may turn NaN into 0 here.
  relu,
  bias_relu,
  /// Writes the sums of A's rows, m of them, to `vector`.
  sum_a,
};

/// Row-major in memory, with `pitch` elements from row to row; used as is, or transposed.
struct GemmOperand {
  const void* data = nullptr;
  std::int64_t pitch = 0;
  bool transposed = false;
};

/// C = alpha A B + beta C, where A is m by k and B is k by n, and none of the three is 0.
struct Gemm {
  DType type = DType::float32;
  /// Makes C float32 whatever the 16-bit type of the factors. `vector` has the type of C.
  bool keeps_floats = false;
  Precision precision = Precision::fp32;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  GemmOperand a;
  GemmOperand b;
  void* c = nullptr;
  std::int64_t c_pitch = 0;
  double alpha = 1;
  double beta = 0;
  Epilogue epilogue = Epilogue::none;
  void* vector = nullptr;
  bool may_use_scratch = false;

  [[nodiscard]] DType c_type() const { return keeps_floats ? DType::float32 : type; }
};

/// A product on fixed addresses, with its algorithm chosen by rule so that results repeat.
class GemmPlan {
 public:
  virtual ~GemmPlan() = default;
  [[nodiscard]] virtual std::size_t scratch_bytes() const noexcept = 0;
  /// The caller holds the leases. The plan may be dropped as soon as this returns.
  virtual void launch(void* scratch, const Stream& stream) const = 0;
};

/// Null if the back end cannot fuse that epilogue for these sizes; never null without one.
std::unique_ptr<GemmPlan> plan_gemm(const Gemm& gemm, Device device);

std::unique_ptr<GemmPlan> plan_gemm_on_cpu(const Gemm& gemm);
std::unique_ptr<GemmPlan> plan_gemm_on_cuda(const Gemm& gemm, Device device);

}  // namespace tenure::detail
