// GEMMs on cuBLASLt. It is column-major, and reads a row-major matrix as its transpose, so C = A B
// is computed as C' = B' A': our B is its "A", and our A is its "B".
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <tuple>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/fail.hpp>
#include <tenure/internal/gemm.hpp>
#include <tenure/internal/round_up.hpp>

#include "cublas_lt.hpp"

namespace tenure::detail {
namespace {

/// NVIDIA's recommended workspace size for Hopper. A plan takes only what its algorithm needs.
constexpr std::uint64_t kMaxScratchBytes = 32 << 20;

/// The heuristic often picks split-K with more splits than k has terms. That costs a second kernel,
/// and up to ten times the time, so each split must get at least this much of k.
constexpr std::int64_t kMinKPerSplit = 64;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  ignore_cuda(cudaPeekAtLastError());
  const std::string message =
      text("matmul: cuBLASLt failed (", cublas_lt().status_name(status), ")");
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
  throw DeviceError(message, status);
}

/// Each GPU has one handle. It is never destroyed, since that would synchronize the device.
cublasLtHandle_t handle_of(Device device) {
  static std::mutex mutex;
  static auto* const handles = new std::map<int, cublasLtHandle_t>;
  const std::scoped_lock lock(mutex);
  cublasLtHandle_t& handle = (*handles)[device.index()];
  if (handle == nullptr) check(cublas_lt().create(&handle));
  return handle;
}

cudaDataType_t cuda_type(DType type) {
  constexpr std::array kTypes{CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF};
  return kTypes.at(static_cast<std::size_t>(type));
}

cublasComputeType_t compute_type(Precision precision) {
  if (precision == Precision::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  return precision == Precision::bf16 ? CUBLAS_COMPUTE_32F_FAST_16BF : CUBLAS_COMPUTE_32F;
}

cublasLtEpilogue_t cuda_epilogue(Epilogue epilogue) {
  switch (epilogue) {
    case Epilogue::bias:
    case Epilogue::shift:
      return CUBLASLT_EPILOGUE_BIAS;
    case Epilogue::relu:
      return CUBLASLT_EPILOGUE_RELU;
    case Epilogue::bias_relu:
      return CUBLASLT_EPILOGUE_RELU_BIAS;
    case Epilogue::sum_a:
      return CUBLASLT_EPILOGUE_BGRADB;
    case Epilogue::none:
      break;
  }
  return CUBLASLT_EPILOGUE_DEFAULT;
}

/// The alignment that every row of a matrix has, up to the 256 bytes that the heuristic assumes.
std::uint32_t alignment_of(const void* data, std::int64_t pitch, DType type) {
  const std::uintptr_t bits =
      reinterpret_cast<std::uintptr_t>(data) | (pitch * size_of(type)) | 256;
  return static_cast<std::uint32_t>(bits & -bits);
}

std::int64_t splits_of(const cublasLtMatmulAlgo_t& algorithm) {
  std::int32_t splits = 0;
  check(cublas_lt().algorithm_attribute(&algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &splits,
                                        sizeof(splits), nullptr));
  return splits;
}

class CudaGemmPlan final : public GemmPlan {
 public:
  CudaGemmPlan(const Gemm& gemm, Device device)
      : gemm_(gemm), device_(device), handle_(handle_of(device)) {
    describe_operation();
    describe_matrix(a_, gemm.type, gemm.a, gemm.m, gemm.k);
    describe_matrix(b_, gemm.type, gemm.b, gemm.k, gemm.n);
    describe_matrix(c_, gemm.c_type(), {gemm.c, gemm.c_pitch, false}, gemm.m, gemm.n);
  }

  /// False if cuBLASLt has no algorithm for this GEMM.
  bool choose_algorithm() {
    auto choice = gemm_.may_use_scratch ? first_usable_algorithm(kMaxScratchBytes) : std::nullopt;
    if (!choice) choice = first_usable_algorithm(0);
    if (choice) choice_ = *choice;
    return choice.has_value();
  }

  /// Takes the algorithm of a GEMM with a few more rows in its batch. False if that will not do.
  bool borrow_algorithm() {
    if (gemm_.batch_side == BatchSide::none) return false;
    Gemm like = gemm_;
    std::int64_t& rows = gemm_.batch_side == BatchSide::m ? like.m : like.k;
    rows = round_up<std::int64_t>(
        rows, std::max<std::int64_t>(std::bit_floor<std::uint64_t>(rows) / 8, 8));
    const auto algorithm = remembered_algorithm(like, device_);
    if (!algorithm ||
        cublas_lt().check_algorithm(handle_, &operation_, &b_, &a_, &c_, &c_, &algorithm->algo,
                                    &choice_) != CUBLAS_STATUS_SUCCESS) {
      return false;
    }
    choice_.algo = algorithm->algo;
    // The same for each batch, so that they can share it.
    choice_.workspaceSize = std::max(choice_.workspaceSize, algorithm->workspaceSize);
    return choice_.state == CUBLAS_STATUS_SUCCESS;
  }

  [[nodiscard]] std::size_t scratch_bytes() const noexcept override {
    return choice_.workspaceSize;
  }

  void launch(void* scratch, const Stream& stream) const override {
    const CurrentDevice current(device_);
    const auto call = [&](const auto& alpha, const auto& beta) {
      check(cublas_lt().matmul(handle_, &operation_, &alpha, gemm_.b.data, &b_, gemm_.a.data, &a_,
                               &beta, gemm_.c, &c_, gemm_.c, &c_, &choice_.algo, scratch,
                               scratch_bytes(), stream.native()));
    };
    if (gemm_.device_alpha != nullptr) {
      call(*gemm_.device_alpha, *gemm_.device_beta);
    } else if (gemm_.type == DType::float64) {
      call(gemm_.alpha, gemm_.beta);
    } else {
      call(static_cast<float>(gemm_.alpha), static_cast<float>(gemm_.beta));
    }
  }

 private:
  using Choice = std::optional<cublasLtMatmulHeuristicResult_t>;

  static Choice remembered_algorithm(const Gemm& gemm, Device device) {
    const auto alignment = [&](const void* data, std::int64_t pitch) {
      return alignment_of(data, pitch, gemm.type);
    };
    const std::tuple key(device.index(), gemm.type, gemm.keeps_floats, gemm.precision, gemm.m,
                         gemm.n, gemm.k, gemm.a.pitch, gemm.a.transposed, gemm.b.pitch,
                         gemm.b.transposed, gemm.c_pitch, gemm.epilogue, gemm.may_use_scratch,
                         gemm.device_alpha != nullptr, alignment(gemm.a.data, 0),
                         alignment(gemm.b.data, 0), alignment(gemm.c, 0));
    constexpr std::size_t kMostRemembered = 4096;
    static std::mutex mutex;
    static auto* const choices = new std::map<std::remove_const_t<decltype(key)>, Choice>;
    const std::scoped_lock lock(mutex);
    if (const auto known = choices->find(key); known != choices->end()) return known->second;
    if (choices->size() == kMostRemembered) choices->clear();
    CudaGemmPlan plan(gemm, device);
    const Choice choice = plan.choose_algorithm() ? Choice(plan.choice_) : std::nullopt;
    return choices->emplace(key, choice).first->second;
  }

  void describe_operation() {
    const bool is_double = gemm_.type == DType::float64;
    const Precision precision =
        gemm_.type == DType::float32 ? precision_on(device_, gemm_.precision) : Precision::fp32;
    check(cublas_lt().init_operation(&operation_, sizeof(operation_),
                                     is_double ? CUBLAS_COMPUTE_64F : compute_type(precision),
                                     is_double ? CUDA_R_64F : CUDA_R_32F));
    const auto set = [this](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
      check(cublas_lt().set_operation(&operation_, attribute, static_cast<const void*>(&value),
                                      sizeof(value)));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, gemm_.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, gemm_.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, cuda_epilogue(gemm_.epilogue));
    if (gemm_.device_alpha != nullptr)
      set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    if (gemm_.vector != nullptr) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm_.vector);
  }

  static void describe_matrix(cublasLtMatrixLayoutOpaque_t& layout, DType type,
                              const GemmOperand& matrix, std::int64_t rows, std::int64_t columns) {
    const std::int64_t inner = matrix.transposed ? rows : columns;
    const std::int64_t outer = matrix.transposed ? columns : rows;
    check(cublas_lt().init_layout(&layout, sizeof(layout), cuda_type(type), inner, outer,
                                  matrix.pitch));
  }

  Choice first_usable_algorithm(std::uint64_t scratch_limit) {
    cublasLtMatmulPreferenceOpaque_t preference{};
    check(cublas_lt().init_preference(&preference, sizeof(preference)));
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublas_lt().set_preference(&preference, attribute, &value, sizeof(value)));
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, scratch_limit);
    // Split-K partial sums are reduced in float and in a fixed order, never in 16 bits in place.
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    const std::uint32_t c_alignment = alignment_of(gemm_.c, gemm_.c_pitch, gemm_.c_type());
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
        alignment_of(gemm_.b.data, gemm_.b.pitch, gemm_.type));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        alignment_of(gemm_.a.data, gemm_.a.pitch, gemm_.type));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c_alignment);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, c_alignment);

    std::array<cublasLtMatmulHeuristicResult_t, 16> results{};
    int count = 0;
    const cublasStatus_t status =
        cublas_lt().heuristic(handle_, &operation_, &b_, &a_, &c_, &c_, &preference,
                              static_cast<int>(results.size()), results.data(), &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
      return std::nullopt;
    }
    check(status);
    for (const auto& result : std::span(results).first(count)) {
      if (result.state != CUBLAS_STATUS_SUCCESS) continue;
      const std::int64_t splits = splits_of(result.algo);
      if (splits <= 1 || gemm_.k / splits >= kMinKPerSplit) return result;
    }
    return std::nullopt;
  }

  Gemm gemm_;
  Device device_;
  cublasLtHandle_t handle_;
  // cuBLASLt only reads these once they are set, but its signatures do not say so.
  mutable cublasLtMatmulDescOpaque_t operation_{};
  mutable cublasLtMatrixLayoutOpaque_t a_{};
  mutable cublasLtMatrixLayoutOpaque_t b_{};
  mutable cublasLtMatrixLayoutOpaque_t c_{};
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

bool has_bf16_units(Device gpu) { return capability_of(gpu) >= 80; }

std::unique_ptr<GemmPlan> plan_gemm_on_cuda(const Gemm& gemm, Device device) {
  const CurrentDevice current(device);
  auto plan = std::make_unique<CudaGemmPlan>(gemm, device);
  if (plan->borrow_algorithm() || plan->choose_algorithm()) return plan;
  if (gemm.epilogue != Epilogue::none && gemm.epilogue != Epilogue::shift) return nullptr;
  if (gemm.type == DType::bfloat16 && !has_bf16_units(device)) {
    throw DeviceError(text("matmul: bfloat16 needs sm_80 or later, and ", device.name(), " is sm_",
                           capability_of(device), "; cast to half or float32"),
                      CUBLAS_STATUS_NOT_SUPPORTED);
  }
  throw DeviceError(text("matmul: cuBLASLt has no ", gemm.type, " algorithm for [", gemm.m, ", ",
                         gemm.k, "] by [", gemm.k, ", ", gemm.n, "] on ", device.name()),
                    CUBLAS_STATUS_NOT_SUPPORTED);
}

}  // namespace tenure::detail
