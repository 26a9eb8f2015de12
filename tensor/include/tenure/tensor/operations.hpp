// Element-wise work. Every operation queues on its stream and returns, takes tensors or views with
// any strides, and throws `InvalidArgument` unless shapes match exactly: nothing is broadcast.
// The output may be one of the inputs, but must not otherwise overlap them. All must be on the
// stream's device.
#pragma once

#include <cstdint>

#include <tenure/api.hpp>
#include <tenure/tensor/index_check.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure {

/// The distributions of `fill_random`. A value depends only on these fields and on the element's
/// position.
struct Uniform {
  double low = 0;
  double high = 1;  ///< Exclusive, though rounding to the element type may reach it.
  std::uint64_t seed = 0;
};
struct Normal {
  double mean = 0;
  double deviation = 1;
  std::uint64_t seed = 0;
};

namespace detail {

enum class Arithmetic : std::uint8_t { add, subtract, multiply };

// `value` points to one element of the output's type.
TENURE_API void fill(const TensorOut& out, const void* value, const Stream& stream);
TENURE_API void fill_random(const TensorOut& out, const Uniform& distribution,
                            const Stream& stream);
TENURE_API void fill_random(const TensorOut& out, const Normal& distribution, const Stream& stream);
TENURE_API void combine(Arithmetic arithmetic, const TensorIn& a, const TensorIn& b,
                        const TensorOut& out, const Stream& stream);
TENURE_API void scale(const TensorIn& in, double factor, const TensorOut& out,
                      const Stream& stream);
TENURE_API void gather(const TensorIn& source, const TensorIn& indices, const TensorOut& out,
                       IndexCheck& check, const Stream& stream);

}  // namespace detail

/// Sets every element to `value`.
template <WritableTensor Out>
void fill(Out&& out, ValueOf<Out> value, const Stream& stream) {
  detail::fill(out, &value, stream);
}

/// Fills `out` with uniform random values. Throws `InvalidArgument` unless the range is finite and
/// `low <= high`.
template <WritableTensor Out>
  requires FloatElement<ValueOf<Out>>
void fill_random(Out&& out, const Uniform& distribution, const Stream& stream) {
  detail::fill_random(out, distribution, stream);
}
/// Fills `out` with normal random values. Throws `InvalidArgument` unless the mean and the standard
/// deviation are finite, and the deviation is not negative.
template <WritableTensor Out>
  requires FloatElement<ValueOf<Out>>
void fill_random(Out&& out, const Normal& distribution, const Stream& stream) {
  detail::fill_random(out, distribution, stream);
}

/// Copies `in` to `out`, converting between any element types and layouts. For an integer output,
/// values are truncated toward zero and clamped to its range, and NaN becomes 0.
TENURE_API void cast(const TensorIn& in, const TensorOut& out, const Stream& stream);

/// `out = a + b`. Integers wrap around, as they do in `subtract` and `multiply`.
template <TensorLike A, TensorOf<ValueOf<A>> B, WritableTensorOf<ValueOf<A>> Out>
void add(const A& a, const B& b, Out&& out, const Stream& stream) {
  detail::combine(detail::Arithmetic::add, a, b, out, stream);
}
/// `out = a - b`.
template <TensorLike A, TensorOf<ValueOf<A>> B, WritableTensorOf<ValueOf<A>> Out>
void subtract(const A& a, const B& b, Out&& out, const Stream& stream) {
  detail::combine(detail::Arithmetic::subtract, a, b, out, stream);
}
/// `out = a * b`, element by element.
template <TensorLike A, TensorOf<ValueOf<A>> B, WritableTensorOf<ValueOf<A>> Out>
void multiply(const A& a, const B& b, Out&& out, const Stream& stream) {
  detail::combine(detail::Arithmetic::multiply, a, b, out, stream);
}

/// `out = factor * in`.
template <TensorLike In, WritableTensorOf<ValueOf<In>> Out>
  requires FloatElement<ValueOf<In>>
void scale(const In& in, double factor, Out&& out, const Stream& stream) {
  detail::scale(in, factor, out, stream);
}

/// `out[i] = source[indices[i]]`, along the first axis, for a vector of indices. `out` must not
/// overlap the inputs. An index that is out of range gives a row of zeros and sets `check`.
template <TensorLike Source, TensorLike Indices, WritableTensorOf<ValueOf<Source>> Out>
  requires IndexElement<ValueOf<Indices>>
void gather(const Source& source, const Indices& indices, Out&& out, IndexCheck& check,
            const Stream& stream) {
  detail::gather(source, indices, out, check, stream);
}

}  // namespace tenure
