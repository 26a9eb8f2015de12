// Tensors of any type and layout, and results with a bound on their error.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <random>
#include <vector>

#include <tenure/loss.hpp>

#include "support/tensors.hpp"

namespace tenure::testing {

inline constexpr DType kFloatTypes[] = {DType::float32, DType::float64, DType::float16,
                                        DType::bfloat16};

/// In elements.
struct Layout {
  /// From an aligned address to the first.
  std::int64_t offset = 0;
  /// After each run of the fastest axis.
  std::int64_t padding = 0;
  std::int64_t step = 1;
  /// Whether the first axis is the fastest.
  bool is_transposed = false;
};
std::ostream& operator<<(std::ostream& out, const Layout& layout);

/// A view amid other memory, which must stay as it is.
class Array {
 public:
  /// Without values, it is full of a number that no result is.
  Array(const OnDevice& on, DType dtype, const Shape& shape, const Layout& layout = {},
        const std::vector<double>& values = {});

  [[nodiscard]] const TensorOut& view() const { return view_; }
  /// As they are stored, after any rounding.
  [[nodiscard]] std::vector<double> values() const;
  /// Overwrites the elements.
  void check_surroundings() const;

 private:
  Array(const OnDevice& on, const std::pair<TensorOut, TensorOut>& storage_and_view);

  const OnDevice& on_;
  TensorOut storage_;
  TensorOut view_;
};

/// A float64 reference for some results.
class Reference {
 public:
  /// `magnitude` is the size of the terms that went into the value, which may have cancelled.
  void add(double value, double magnitude);
  void scale(double factor);
  /// The sum. Its magnitude is `share` of the terms' total magnitude, or its own size if more.
  [[nodiscard]] Reference total(double share = 1) const;

  /// Allows 1e-5 of each magnitude (1e-12 for float64), and the rounding to `stored`.
  void check(const std::vector<double>& actual, DType stored, const char* what) const;
  void check(const Array& actual, const char* what) const;

 private:
  std::vector<double> values_;
  std::vector<double> magnitudes_;
};

/// Seeded choices.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  bool one_in(int chances) { return below(chances) == 0; }
  /// Every order of magnitude is as likely.
  std::int64_t up_to(std::int64_t most);
  std::vector<double> numbers(std::int64_t count, double low, double high);
  /// The plain one, half of the time.
  Layout layout();

 private:
  std::mt19937_64 engine_;
};

}  // namespace tenure::testing
