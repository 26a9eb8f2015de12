#include "array.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>

#include <tenure/internal/visit_dtype.hpp>

namespace tenure::testing {
namespace {

constexpr double kUntouched = 12'288;  // Exact in every float type, and in int32 and int64.
constexpr std::int64_t kMargin = 32;

std::pair<TensorOut, TensorOut> place(const OnDevice& on, DType dtype, const Shape& shape,
                                      const Layout& layout) {
  std::vector<std::int64_t> strides(shape.rank());
  std::int64_t stride = layout.step;
  for (int place = 0; place < shape.rank(); ++place) {
    const int axis = layout.is_transposed ? place : shape.rank() - 1 - place;
    strides[axis] = stride;
    stride = (stride * shape[axis]) + layout.padding;
  }
  const auto span = static_cast<std::int64_t>(detail::spanned_elements(shape, strides));
  return detail::visit_dtype(dtype, [&]<class T>(T) {
    Tensor<T> storage(on.pool, {layout.offset + span + (2 * kMargin)}, on.stream);
    fill(storage, static_cast<T>(static_cast<float>(kUntouched)), on.stream);
    const TensorView<T> view(storage.flat().slice(kMargin + layout.offset, span), shape, strides);
    return std::pair(TensorOut(storage), TensorOut(view));
  });
}

std::vector<double> read(const OnDevice& on, const TensorIn& view) {
  Tensor<double> wide(on.pool, view.shape(), on.stream);
  cast(view, wide, on.stream);
  return wide.read_to_vec();
}

/// The most that storing a value in a type changes it.
double rounding(double value, DType stored) {
  if (stored == DType::float16) return std::max(std::abs(value) * 0x1p-11, 0x1p-25);
  if (stored == DType::bfloat16) return std::abs(value) * 0x1p-8;
  return 0;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Layout& layout) {
  return out << "{offset " << layout.offset << ", padding " << layout.padding << ", step "
             << layout.step << (layout.is_transposed ? ", transposed}" : "}");
}

Array::Array(const OnDevice& on, DType dtype, const Shape& shape, const Layout& layout,
             const std::vector<double>& values)
    : Array(on, place(on, dtype, shape, layout)) {
  if (!values.empty()) cast(upload(on, shape, values), view_, on.stream);
}

Array::Array(const OnDevice& on, const std::pair<TensorOut, TensorOut>& storage_and_view)
    : on_(on), storage_(storage_and_view.first), view_(storage_and_view.second) {}

std::vector<double> Array::values() const { return read(on_, view_); }

void Array::check_surroundings() const {
  Tensor<float> untouched(on_.pool, view_.shape(), on_.stream);
  fill(untouched, kUntouched, on_.stream);
  cast(untouched, view_, on_.stream);
  BOOST_CHECK_EQUAL(std::ranges::count(read(on_, storage_), kUntouched), storage_.size());
}

void Reference::add(double value, double magnitude) {
  values_.push_back(value);
  magnitudes_.push_back(std::abs(magnitude));
}

void Reference::scale(double factor) {
  for (double& value : values_) value *= factor;
  for (double& magnitude : magnitudes_) magnitude *= std::abs(factor);
}

Reference Reference::total(double share) const {
  const auto value = static_cast<double>(std::accumulate(values_.begin(), values_.end(), 0.0L));
  const double of_terms = std::accumulate(magnitudes_.begin(), magnitudes_.end(), 0.0);
  Reference total;
  total.add(value, std::max(share * of_terms, std::abs(value)));
  return total;
}

void Reference::check(const std::vector<double>& actual, DType stored, const char* what) const {
  BOOST_REQUIRE_EQUAL(actual.size(), values_.size());
  const double tolerance = stored == DType::float64 ? 1e-12 : 1e-5;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const double expected = values_[index];
    const double bound = (tolerance * magnitudes_[index]) + rounding(expected, stored);
    if (actual[index] == expected) continue;
    if (std::isfinite(expected) && std::abs(actual[index] - expected) <= bound) continue;
    BOOST_ERROR(what << " at " << index << " is " << actual[index] << ", not " << expected);
    return;
  }
}

void Reference::check(const Array& actual, const char* what) const {
  check(actual.values(), actual.view().dtype(), what);
  actual.check_surroundings();
}

std::int64_t Dice::up_to(std::int64_t most) {
  return std::llround(std::exp(numbers(1, 0, std::log(static_cast<double>(most))).front()));
}

std::vector<double> Dice::numbers(std::int64_t count, double low, double high) {
  std::vector<double> numbers(count);
  for (double& number : numbers) {
    number = low + ((high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53);
  }
  return numbers;
}

Layout Dice::layout() {
  if (one_in(2)) return {};
  return {.offset = one_in(2) ? below(9) : 0,
          .padding = one_in(2) ? below(9) : 0,
          .step = one_in(8) ? 2 : 1,
          .is_transposed = one_in(8)};
}

}  // namespace tenure::testing
