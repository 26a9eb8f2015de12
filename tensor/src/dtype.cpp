#include <array>
#include <ostream>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/visit_dtype.hpp>
#include <tenure/tensor/dtype.hpp>

namespace tenure {

std::size_t size_of(DType type) noexcept {
  return detail::visit_dtype(type, [](auto zero) { return sizeof(zero); });
}

std::string_view name_of(DType type) {
  constexpr std::array kNames{"float32", "float64", "float16", "bfloat16",
                              "int32",   "int64",   "uint8"};
  return detail::name_among(kNames, type, "an element type");
}

std::ostream& operator<<(std::ostream& out, DType type) { return out << name_of(type); }

}  // namespace tenure
