#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include <tenure/api.hpp>
#include <tenure/tensor/half.hpp>

namespace tenure {

/// A tensor's element type, as a run-time value.
enum class DType : std::uint8_t { float32, float64, float16, bfloat16, int32, int64, uint8 };

template <class T>
concept FloatElement = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, Half> ||
                       std::same_as<T, BFloat16>;
template <class T>
concept IndexElement = std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t>;
/// What a tensor may hold.
template <class T>
concept Element = FloatElement<T> || IndexElement<T> || std::same_as<T, std::uint8_t>;

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? DType::float32
                                  : std::same_as<T, double>       ? DType::float64
                                  : std::same_as<T, Half>         ? DType::float16
                                  : std::same_as<T, BFloat16>     ? DType::bfloat16
                                  : std::same_as<T, std::int32_t> ? DType::int32
                                  : std::same_as<T, std::int64_t> ? DType::int64
                                                                  : DType::uint8;

/// Whether the type can hold indices and class labels.
[[nodiscard]] constexpr bool is_index(DType type) noexcept {
  return type == DType::int32 || type == DType::int64;
}

/// The size of one element, in bytes.
[[nodiscard]] TENURE_API std::size_t size_of(DType type) noexcept;

/// The enumerator's name, such as "float32", which `<<` prints too.
[[nodiscard]] TENURE_API std::string_view name_of(DType type);
TENURE_API std::ostream& operator<<(std::ostream& out, DType type);

}  // namespace tenure
