#pragma once

#include <type_traits>

#include <tenure/tensor/dtype.hpp>

namespace tenure::detail {

/// Calls `visitor` with a value of the type that `type` names.
template <class Visitor>
decltype(auto) visit_dtype(DType type, const Visitor& visitor) {
  switch (type) {
    case DType::float32:
      return visitor(float{});
    case DType::float64:
      return visitor(double{});
    case DType::float16:
      return visitor(Half{});
    case DType::bfloat16:
      return visitor(BFloat16{});
    case DType::int32:
      return visitor(std::int32_t{});
    case DType::int64:
      return visitor(std::int64_t{});
    case DType::uint8:
      break;
  }
  return visitor(std::uint8_t{});
}

/// `visit_dtype` for a `type` that is known to be floating-point.
template <class Visitor>
void visit_float(DType type, const Visitor& visitor) {
  visit_dtype(type, [&](auto zero) {
    if constexpr (FloatElement<decltype(zero)>) visitor(zero);
  });
}

/// The compute type of `T`: float for the 16-bit floats, and otherwise `T`.
template <class T>
using Wide = std::conditional_t<FloatElement<T> && sizeof(T) == 2, float, T>;

}  // namespace tenure::detail
