#include <array>
#include <cmath>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

struct Sizes {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

std::vector<double> reference(const std::vector<double>& a, const std::vector<double>& b,
                              std::vector<double> out, Sizes sizes, const MatmulOptions& options) {
  const auto [m, n, k] = sizes;
  for (std::int64_t i = 0; i < m; ++i) {
    for (std::int64_t j = 0; j < n; ++j) {
      double sum = 0;
      for (std::int64_t l = 0; l < k; ++l) {
        sum += a[options.transpose_a ? (l * m) + i : (i * k) + l] *
               b[options.transpose_b ? (j * k) + l : (l * n) + j];
      }
      out[(i * n) + j] = (options.alpha * sum) + (options.beta * out[(i * n) + j]);
    }
  }
  return out;
}

/// A random matrix inside a larger one, so that its start and its rows are not aligned. Its
/// values are exact in `Exact`.
template <class T, class Exact>
TensorView<T> random_view(const OnDevice& on, std::int64_t rows, std::int64_t columns,
                          std::int64_t margin, unsigned seed) {
  const Shape whole{rows, columns + margin};
  return upload(on, whole, converted<T>(converted<Exact>(random_floats(whole.elements(), seed))))
      .slice(1, margin, columns);
}

template <class T, class Exact = T>
void check_product(const OnDevice& on, Sizes sizes, std::int64_t margin,
                   const MatmulOptions& options, double tolerance) {
  const auto [m, n, k] = sizes;
  const auto a = options.transpose_a ? random_view<T, Exact>(on, k, m, margin, 1)
                                     : random_view<T, Exact>(on, m, k, margin, 1);
  const auto b = options.transpose_b ? random_view<T, Exact>(on, n, k, margin, 2)
                                     : random_view<T, Exact>(on, k, n, margin, 2);
  const auto out = random_view<T, T>(on, m, n, margin, 3);
  const auto expected = reference(as_doubles(a.read_to_vec()), as_doubles(b.read_to_vec()),
                                  as_doubles(out.read_to_vec()), sizes, options);
  matmul(a, b, out, on.stream, options);
  BOOST_TEST_CONTEXT(a.shape() << " by " << b.shape() << ", margin " << margin) {
    check_close(out.read_to_vec(), expected, tolerance);
  }
}

template <class T, class Exact = T>
void check_every_layout(const OnDevice& on, double tolerance,
                        Precision precision = Precision::fp32) {
  // On the CPU, threads share the rows of the last but one, and the columns of the last.
  constexpr std::array<Sizes, 7> kSizes{
      {{1, 1, 1}, {3, 5, 7}, {1, 9, 33}, {64, 32, 48}, {67, 1, 29}, {131, 75, 31}, {19, 301, 29}}};
  for (const Sizes sizes : kSizes) {
    for (int variant = 0; variant < 8; ++variant) {
      const bool awkward = (variant & 4) != 0;
      check_product<T, Exact>(on, sizes, awkward ? 1 : 0,
                              {.transpose_a = (variant & 1) != 0,
                               .transpose_b = (variant & 2) != 0,
                               .alpha = awkward ? 0.5 : 1,
                               .beta = awkward ? -2.0 : 0,
                               .precision = precision},
                              tolerance);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(matrix_products)

DEVICE_TEST(float_matches_the_reference) { check_every_layout<float>(*this, 1e-5); }
DEVICE_TEST(tf32_matches_the_reference) { check_every_layout<float>(*this, 1e-2, Precision::tf32); }
DEVICE_TEST(double_matches_the_reference) { check_every_layout<double>(*this, 1e-13); }
// Sums are in float, so the one error that counts is the rounding of the result.
DEVICE_TEST(half_matches_the_reference) { check_every_layout<Half>(*this, 0x1p-10); }
DEVICE_TEST(bfloat16_matches_the_reference) { check_every_layout<BFloat16>(*this, 0x1p-7); }

// On operands that it holds exactly, a reduced precision leaves only the float accumulator's error.
DEVICE_TEST(tf32_and_bf16_round_nothing_but_the_operands) {
  check_every_layout<float, Half>(*this, 1e-4, Precision::tf32);
  check_every_layout<float, BFloat16>(*this, 1e-4, Precision::bf16);
}

DEVICE_TEST(long_sums_may_use_scratch) {
  check_product<float>(*this, {8, 8, 20'000}, 0, {.alpha = 0.01, .scratch = pool}, 1e-5);
}

DEVICE_TEST(transposed_views_work_as_any_operand) {
  const auto a = upload(*this, {2, 2}, {1, 2, 3, 4});
  const auto b = upload(*this, {2, 3}, {1, 0, 2, 0, 1, 3});
  Tensor<float> out(pool, {3, 2}, stream);
  matmul(a.transposed(), b, out.transposed(), stream);
  check_equal(out.read_to_vec(), {1, 2, 3, 4, 11, 16});
}

DEVICE_TEST(the_output_is_not_read_without_beta) {
  const auto two = upload(*this, {1, 1}, {2});
  auto out = upload(*this, {1, 1}, {std::nanf("")});
  matmul(two, two, out, stream);
  check_equal(out.read_to_vec(), {4});
}

DEVICE_TEST(an_empty_sum_is_zero) {
  const Tensor<float> empty(pool, {2, 0}, stream);
  auto out = upload(*this, {2, 2}, {1, 2, 3, 4});
  matmul(empty, empty, out, stream, {.transpose_b = true, .beta = 2});
  check_equal(out.read_to_vec(), {2, 4, 6, 8});
  matmul(empty, empty, out, stream, {.transpose_b = true});
  check_equal(out.read_to_vec(), {0, 0, 0, 0});
}

DEVICE_TEST(operands_that_do_not_fit_are_refused) {
  const Tensor<float> wide(pool, {2, 3}, stream);
  Tensor<float> square(pool, {2, 2}, stream);
  check_throws([&] { matmul(wide, wide, square, stream); }, "cannot multiply [2, 3] by [2, 3]");
  check_throws([&] { matmul(wide, wide, square, stream, {.transpose_a = true}); },
               "must have the shape [3, 3], not [2, 2]");
  check_throws([&] { matmul(wide.reshape({6}), wide, square, stream); }, "2 axes");
  check_throws([&] { matmul(square, square, square, stream); }, "overlaps");
}

BOOST_AUTO_TEST_SUITE_END()
