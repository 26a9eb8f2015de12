// Matrix products on OpenBLAS. It fuses no epilogue.
#include <algorithm>
#include <vector>

#include <cblas.h>
#include <omp.h>

#include <tenure/internal/gemm.hpp>
#include <tenure/internal/round_up.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/internal/visit_dtype.hpp>

#include "blas_kernels.hpp"

namespace tenure::detail {
namespace {

[[maybe_unused]] const bool kHasCorrectedKernels = correct_blas_kernels();

template <class Real>
void call_blas(const Gemm& gemm) {
  const auto how = [](const GemmOperand& factor) {
    return factor.transposed ? CblasTrans : CblasNoTrans;
  };
  const auto size = [](std::int64_t count) { return static_cast<int>(count); };
  const auto call = [&](auto routine) {
    routine(CblasRowMajor, how(gemm.a), how(gemm.b), size(gemm.m), size(gemm.n), size(gemm.k),
            static_cast<Real>(gemm.alpha), static_cast<const Real*>(gemm.a.data),
            size(gemm.a.pitch), static_cast<const Real*>(gemm.b.data), size(gemm.b.pitch),
            static_cast<Real>(gemm.beta), static_cast<Real*>(gemm.c), size(gemm.c_pitch));
  };
  if constexpr (std::is_same_v<Real, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

/// The size of the parts that C is cut into, for at most so many threads.
Grid best_part(const Gemm& gemm, std::int64_t threads) {
  constexpr std::int64_t kVector = 16;
  // For each term, a thread packs a row and a column of the factors, and multiplies them.
  const auto cost = [](Grid part) {
    return (part.rows * part.columns) + (kVector * (part.rows + part.columns));
  };
  Grid best{gemm.m, gemm.n};
  for (std::int64_t down = 1; down <= threads; ++down) {
    const Grid part{std::min(gemm.m, round_up(divide_up(gemm.m, down), kVector)),
                    std::min(gemm.n, round_up(divide_up(gemm.n, threads / down), kVector))};
    if (cost(part) < cost(best)) best = part;
  }
  return best;
}

/// The product for the part of C that starts at `row` and `column`.
template <class Real>
Gemm part_of(Gemm gemm, Grid size, std::int64_t row, std::int64_t column) {
  gemm.m = std::min(size.rows, gemm.m - row);
  gemm.n = std::min(size.columns, gemm.n - column);
  gemm.a.data =
      static_cast<const Real*>(gemm.a.data) + (row * (gemm.a.transposed ? 1 : gemm.a.pitch));
  gemm.b.data =
      static_cast<const Real*>(gemm.b.data) + (column * (gemm.b.transposed ? gemm.b.pitch : 1));
  gemm.c = static_cast<Real*>(gemm.c) + (row * gemm.c_pitch) + column;
  return gemm;
}

/// OpenBLAS's threads wait for each other within a product, which costs a small one most of its
/// time. Here each has a part of C to itself. The OpenMP build starts no further threads inside
/// that.
template <class Real>
void multiply(const Gemm& gemm) {
  constexpr double kProductsForThread = 1 << 16;
  constexpr double kLargeProduct = 1 << 28;
  const double products = static_cast<double>(gemm.m * gemm.n) * static_cast<double>(gemm.k);
  if (products < 2 * kProductsForThread || products >= kLargeProduct ||
      openblas_get_parallel() != OPENBLAS_OPENMP) {
    call_blas<Real>(gemm);
    return;
  }

  constexpr int kMostCalls = 64;  // That OpenBLAS has buffers for, as it is usually built.
  const Grid size = best_part(gemm, std::min({omp_get_max_threads(), kMostCalls,
                                              static_cast<int>(products / kProductsForThread)}));
  const std::int64_t across = divide_up(gemm.n, size.columns);
  const std::int64_t parts = divide_up(gemm.m, size.rows) * across;
#pragma omp parallel for schedule(static) if (parts > 1)
  for (std::int64_t part = 0; part < parts; ++part) {
    call_blas<Real>(
        part_of<Real>(gemm, size, part / across * size.rows, part % across * size.columns));
  }
}

/// Copies a `rows` by `columns` factor into `floats`, and describes the copy.
template <class T>
GemmOperand widen(const GemmOperand& factor, std::int64_t rows, std::int64_t columns,
                  float* floats) {
  if (factor.transposed) std::swap(rows, columns);
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* from = static_cast<const T*>(factor.data) + (row * factor.pitch);
    std::copy_n(from, columns, floats + (row * columns));
  }
  return {floats, columns, factor.transposed};
}

/// BLAS has no 16-bit types, so those go through float and are rounded once, at the end.
template <class T>
void multiply_widened(const Gemm& gemm, float* floats) {
  float* b = floats + (gemm.m * gemm.k);
  float* c = b + (gemm.k * gemm.n);
  Gemm wide = gemm;
  wide.a = widen<T>(gemm.a, gemm.m, gemm.k, floats);
  wide.b = widen<T>(gemm.b, gemm.k, gemm.n, b);
  if (gemm.keeps_floats) {
    multiply<float>(wide);
    return;
  }
  if (gemm.beta != 0) widen<T>({gemm.c, gemm.c_pitch, false}, gemm.m, gemm.n, c);
  wide.c = c;
  wide.c_pitch = gemm.n;
  multiply<float>(wide);
  for (std::int64_t row = 0; row < gemm.m; ++row) {
    std::transform(c + (row * gemm.n), c + ((row + 1) * gemm.n),
                   static_cast<T*>(gemm.c) + (row * gemm.c_pitch),
                   [](float value) { return T(value); });
  }
}

class CpuGemmPlan final : public GemmPlan {
 public:
  explicit CpuGemmPlan(const Gemm& gemm) : gemm_(gemm) {}

  [[nodiscard]] std::size_t scratch_bytes() const noexcept override {
    return gemm_.may_use_scratch ? widened_count() * sizeof(float) : 0;
  }

  void launch(void* scratch, const Stream& stream) const override {
    visit_float(gemm_.type, [&]<class T>(T /*zero*/) {
      if constexpr (std::is_floating_point_v<T>) {
        stream.enqueue([gemm = gemm_] { multiply<T>(gemm); });
      } else if (gemm_.may_use_scratch) {
        stream.enqueue(
            [gemm = gemm_, scratch] { multiply_widened<T>(gemm, static_cast<float*>(scratch)); });
      } else {
        stream.enqueue([gemm = gemm_, floats = std::vector<float>(widened_count())]() mutable {
          multiply_widened<T>(gemm, floats.data());
        });
      }
    });
  }

 private:
  [[nodiscard]] std::size_t widened_count() const noexcept {
    if (size_of(gemm_.type) >= sizeof(float)) return 0;
    return (gemm_.k * (gemm_.m + gemm_.n)) + (gemm_.keeps_floats ? 0 : gemm_.m * gemm_.n);
  }

  Gemm gemm_;
};

}  // namespace

std::unique_ptr<GemmPlan> plan_gemm_on_cpu(const Gemm& gemm) {
  return gemm.epilogue == Epilogue::none ? std::make_unique<CpuGemmPlan>(gemm) : nullptr;
}

}  // namespace tenure::detail
