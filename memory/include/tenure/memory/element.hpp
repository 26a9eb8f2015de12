// The types that a buffer may hold.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's own types.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace tenure {

struct BFloat16;
struct Half;

namespace detail {

/// `T` without const, and with Tenure's 16-bit floats for CUDA's, which have the same bits.
template <class T>
using OwnElement =
    std::conditional_t<std::is_same_v<const T, const __half>, Half,
                       std::conditional_t<std::is_same_v<const T, const __nv_bfloat16>, BFloat16,
                                          std::remove_cv_t<T>>>;

}  // namespace detail

/// Whether copying a `T`'s bytes copies it. Specialise this for a type of which that is true though
/// the compiler cannot tell, such as a struct with a `__half2` in it.
template <class T>
inline constexpr bool is_bitwise_copyable =
    std::is_trivially_copyable_v<T> ||
    (std::is_object_v<T> && std::is_trivially_copy_constructible_v<T> &&
     std::is_trivially_destructible_v<T>);

// CUDA spells out the copies of these two.
template <>
inline constexpr bool is_bitwise_copyable<__half2> = true;
template <>
inline constexpr bool is_bitwise_copyable<__nv_bfloat162> = true;

/// What a buffer may hold.
template <class T>
concept TriviallyCopyable = is_bitwise_copyable<std::remove_cv_t<T>>;

template <class First, class Second>
inline constexpr bool is_bitwise_copyable<std::pair<First, Second>> =
    TriviallyCopyable<First> && TriviallyCopyable<Second>;
template <class T, std::size_t N>
inline constexpr bool is_bitwise_copyable<std::array<T, N>> = TriviallyCopyable<T>;

}  // namespace tenure
