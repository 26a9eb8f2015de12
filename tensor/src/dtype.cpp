#include <array>
#include <ostream>

#include <tenure/tensor/dtype.hpp>

#include "visit_dtype.hpp"

namespace tenure {

std::size_t size_of(DType type) noexcept {
  return detail::visit_dtype(type, [](auto zero) { return sizeof(zero); });
}

std::ostream& operator<<(std::ostream& out, DType type) {
  constexpr std::array kNames{"float32", "float64", "float16", "bfloat16",
                              "int32",   "int64",   "uint8"};
  return out << kNames.at(static_cast<std::size_t>(type));
}

}  // namespace tenure
