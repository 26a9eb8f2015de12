// The encodings, for floats and for dual numbers. NVRTC reads this file too.
//
// An *encoder* has `parts`, each of which turns `axes` inputs into `width` outputs. Either all read
// the same inputs, or each has one of its own. `encode(part, x, take)` calls `take(index, value)`
// once for each of the part's outputs.
#pragma once

#include <cmath>
#include <numbers>

#include "encodings/dual.hpp"

// For a loop whose length a generated kernel knows. In the library's own, it is a variable.
#ifdef TENURE_INSTANTIATES_KERNELS
#define TENURE_UNROLL_IF_KNOWN TENURE_NO_UNROLL
#else
#define TENURE_UNROLL_IF_KNOWN TENURE_UNROLL
#endif

namespace tenure::detail {

inline constexpr int kMaxAxes = 4;

struct EncoderShape {
  int axes;
  int parts;
  int width;
  bool shares_inputs;

  [[nodiscard]] TENURE_HOST_DEVICE constexpr int inputs() const {
    return shares_inputs ? axes : parts;
  }
  [[nodiscard]] TENURE_HOST_DEVICE constexpr int outputs() const { return parts * width; }
  [[nodiscard]] TENURE_HOST_DEVICE constexpr int first_input(int part) const {
    return shares_inputs ? 0 : part;
  }
};

/// One part's term in the gradient of `x[axis]`. `gradient_at(column)` gives that of an output.
template <class T, class Encoder, class GradientAt>
TENURE_INLINE T gradient_along(const Encoder& encoder, EncoderShape shape, int part, int axis,
                               const T* x, const GradientAt& gradient_at) {
  Dual<T> moving[kMaxAxes];
  TENURE_UNROLL
  for (int own = 0; own < kMaxAxes; ++own) {
    if (own < shape.axes) moving[own] = {x[own], constant<T>(own == axis ? 1.F : 0.F)};
  }
  T sum{};
  encoder.encode(part, moving, [&](int index, Dual<T> output) {
    sum = sum + (gradient_at((part * shape.width) + index) * output.tangent);
  });
  return sum;
}

struct FrequencyEncoder {
  EncoderShape shape;

  template <class T, class Take>
  TENURE_INLINE void encode(int /*part*/, const T* x, const Take& take) const {
    T turns = x[0] * 0.5F;
    TENURE_UNROLL_IF_KNOWN
    for (int index = 0; index < shape.width; index += 2) {
      // Whole turns go exactly, so a high frequency loses no digits.
      const T angle = (turns - std::rint(primal(turns))) * static_cast<float>(2 * std::numbers::pi);
      take(index, sine(angle, 0));
      take(index + 1, sine(angle, 1));
      turns = turns * 2.F;
    }
  }
};

struct TriangleWaveEncoder {
  EncoderShape shape;

  template <class T, class Take>
  TENURE_INLINE void encode(int /*part*/, const T* x, const Take& take) const {
    T turns = x[0] * 0.5F;
    TENURE_UNROLL_IF_KNOWN
    for (int index = 0; index < shape.width; ++index) {
      const T phase = (turns - std::floor(primal(turns))) + (static_cast<float>(index % 4) / 4);
      const T centred = phase - (std::floor(primal(phase)) + 0.5F);
      take(index, (centred * (primal(centred) < 0 ? -4.F : 4.F)) - 1.F);
      turns = turns * 2.F;
    }
  }
};

struct OneBlobEncoder {
  EncoderShape shape;

  template <class T, class Take>
  TENURE_INLINE void encode(int /*part*/, const T* x, const Take& take) const {
    T before = mass_below(0.F - x[0]);
    TENURE_UNROLL_IF_KNOWN
    for (int bin = 0; bin < shape.width; ++bin) {
      const T after =
          mass_below((static_cast<float>(bin + 1) / static_cast<float>(shape.width)) - x[0]);
      take(bin, after - before);
      before = after;
    }
  }

 private:
  /// Up to a constant, the integral of three quartic bumps, at -1, 0 and 1. They do not overlap, so
  /// only the nearest is cut.
  template <class T>
  [[nodiscard]] TENURE_INLINE T mass_below(T edge) const {
    const float nearest = std::fmin(std::fmax(std::rint(primal(edge)), -1.F), 1.F);
    const T u = (edge - nearest) * static_cast<float>(shape.width);
    const T square = u * u;
    const T cut = u * ((square * ((square * (3.F / 16)) - (10.F / 16))) + (15.F / 16));
    return (std::fabs(primal(u)) >= 1 ? constant<T>(std::copysign(0.5F, primal(u))) : cut) +
           nearest;
  }
};

/// By the recurrences of the associated Legendre polynomials, and the powers of x + iy.
struct HarmonicsEncoder {
  EncoderShape shape;
  int degree;

  template <class T, class Take>
  TENURE_INLINE void encode(int /*part*/, const T* inputs, const Take& take) const {
    const T x = (inputs[0] * 2.F) - 1.F;
    const T y = (inputs[1] * 2.F) - 1.F;
    const T z = (inputs[2] * 2.F) - 1.F;
    T real = constant<T>(1);
    T imaginary{};
    float diagonal = 1;
    float factorial = 1;  // Of twice the order.
    TENURE_UNROLL_IF_KNOWN
    for (int order = 0; order < degree; ++order) {
      T legendre = constant<T>(diagonal);
      T previous{};
      float ratio = (order == 0 ? 1 : 2) / factorial;
      TENURE_UNROLL_IF_KNOWN
      for (int band = order; band < degree; ++band) {
        const auto odd = static_cast<float>((2 * band) + 1);
        const T common =
            legendre * std::sqrt(odd * ratio * static_cast<float>(0.25 / std::numbers::pi));
        take((band * band) + band + order, common * real);
        if (order > 0) take((band * band) + band - order, common * imaginary);

        const auto below = static_cast<float>(band + 1 - order);
        const T next = (z * legendre * (odd / below)) -
                       (previous * (static_cast<float>(band + order) / below));
        previous = legendre;
        legendre = next;
        ratio *= below / static_cast<float>(band + 1 + order);
      }
      const T turned = (real * x) - (imaginary * y);
      imaginary = (real * y) + (imaginary * x);
      real = turned;
      diagonal *= -static_cast<float>((2 * order) + 1);
      factorial *= static_cast<float>(((2 * order) + 1) * ((2 * order) + 2));
    }
  }
};

}  // namespace tenure::detail
