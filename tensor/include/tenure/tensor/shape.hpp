#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>

#include <tenure/api.hpp>

namespace tenure {

/// The extents of a tensor, outermost first.
class TENURE_API Shape {
 public:
  static constexpr int kMaxRank = 8;

  /// A scalar: no axes, one element.
  Shape() noexcept = default;
  /// Throws `InvalidArgument` for a negative extent, too many axes, or 2^63 elements or more.
  explicit Shape(std::span<const std::int64_t> extents);
  Shape(std::initializer_list<std::int64_t> extents) : Shape(std::span(extents)) {}

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] std::int64_t elements() const noexcept { return elements_; }
  [[nodiscard]] std::span<const std::int64_t> extents() const noexcept {
    return std::span(extents_).first(static_cast<std::size_t>(rank_));
  }
  /// Throws `InvalidArgument` if there is no such axis.
  [[nodiscard]] std::int64_t operator[](int axis) const;
  /// This shape with one extent replaced. Throws as `[]` and the constructor do.
  [[nodiscard]] Shape with(int axis, std::int64_t extent) const;

  friend bool operator==(const Shape&, const Shape&) noexcept = default;

 private:
  std::array<std::int64_t, kMaxRank> extents_{};
  std::int64_t elements_ = 1;
  int rank_ = 0;
};

/// Prints "[2, 3]".
TENURE_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace tenure
