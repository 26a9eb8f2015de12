// GEMMs that are planned once and launched many times. Both matmul and the layers use them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <tenure/internal/api.hpp>
#include <tenure/internal/subnormals.hpp>
#include <tenure/tensor/matmul.hpp>

namespace tenure::detail {

/// Work that a back end may fuse into a GEMM.
///
/// ReLU's gradient is not among them: on Hopper, cuBLASLt does that in a second kernel, and slowly.
enum class Epilogue : std::uint8_t {
  none,
  /// Adds `vector`, of length n, to each row.
  bias,
  /// Applies ReLU, which may turn NaN into 0 here.
  relu,
  bias_relu,
  /// Writes the m row sums of A to `vector`: the bias gradient.
  sum_a,
  /// As `bias`, for a 16-bit C. Every back end has it, and rounds only the sum.
  shift,
};

/// The size that is a batch's rows. GEMMs that differ a little in it share an algorithm, since
/// choosing one may take longer than running it.
enum class BatchSide : std::uint8_t { none, m, k };

/// A row-major matrix whose leading dimension is `pitch` elements, used as is or transposed.
struct GemmOperand {
  const void* data = nullptr;
  std::int64_t pitch = 0;
  bool transposed = false;
};

/// C = alpha A B + beta C, where A is m by k and B is k by n, and none of m, n and k is 0.
struct Gemm {
  DType type = DType::float32;
  /// Makes C float32 although A and B have a 16-bit type. `vector` has the type of C.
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
  /// For 16-bit operands. Unless null, they replace `alpha` and `beta`, and are read on the device.
  const float* device_alpha = nullptr;
  const float* device_beta = nullptr;
  Epilogue epilogue = Epilogue::none;
  void* vector = nullptr;
  BatchSide batch_side = BatchSide::none;
  bool may_use_scratch = false;
  /// For the CPU alone.
  Subnormals subnormals = Subnormals::kept;

  [[nodiscard]] DType c_type() const { return keeps_floats ? DType::float32 : type; }
};

/// A GEMM on fixed addresses. Its algorithm is chosen by heuristic, never by timing, so that
/// results are reproducible.
class TENURE_INTERNAL_API GemmPlan {
 public:
  virtual ~GemmPlan() = default;
  [[nodiscard]] virtual std::size_t scratch_bytes() const noexcept = 0;
  /// The caller holds the operands' leases. The plan may be destroyed as soon as this returns.
  virtual void launch(void* scratch, const Stream& stream) const = 0;
};

/// Returns null only if the back end cannot fuse the epilogue at these sizes.
TENURE_INTERNAL_API std::unique_ptr<GemmPlan> plan_gemm(const Gemm& gemm, Device device);

/// The precision at which a device multiplies floats when it is asked for one. A GPU before sm_80
/// has neither tf32 nor bf16, and uses fp32.
TENURE_INTERNAL_API Precision precision_on(Device device, Precision asked);

std::unique_ptr<GemmPlan> plan_gemm_on_cpu(const Gemm& gemm);
std::unique_ptr<GemmPlan> plan_gemm_on_cuda(const Gemm& gemm, Device device);
bool has_bf16_units(Device gpu);

}  // namespace tenure::detail
