#include <cmath>
#include <limits>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// The value of a positive number's bits, from the definition of a binary floating-point format.
double decode(unsigned bits, int mantissa_bits) {
  const int bias = (1 << (14 - mantissa_bits)) - 1;
  const auto exponent = static_cast<int>(bits >> mantissa_bits);
  const double fraction = std::ldexp(bits & ((1U << mantissa_bits) - 1), -mantissa_bits);
  return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

/// Tries every finite value, and both sides of the tie between it and the next.
template <class Narrow>
void check_every_value(int mantissa_bits) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const unsigned infinity_bits = 0x7FFFU >> mantissa_bits << mantissa_bits;
  int mistakes = 0;
  for (unsigned bits = 0; bits < infinity_bits; ++bits) {
    const double exact = decode(bits, mantissa_bits);
    const auto value = static_cast<float>(exact);
    const auto tie = static_cast<float>((exact + decode(bits + 1, mantissa_bits)) / 2);
    const bool right = Narrow(value).bits == bits && float{Narrow(value)} == value &&
                       float{Narrow(-value)} == -value && Narrow(tie).bits == bits + (bits & 1) &&
                       Narrow(std::nextafter(tie, 0.0F)).bits == bits &&
                       Narrow(std::nextafter(tie, kInfinity)).bits == bits + 1;
    mistakes += right ? 0 : 1;
  }
  BOOST_CHECK_EQUAL(mistakes, 0);
  BOOST_CHECK_EQUAL(float{Narrow(-kInfinity)}, -kInfinity);
  BOOST_CHECK(std::isnan(float{Narrow(std::nanf(""))}));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sixteen_bit_floats)

BOOST_AUTO_TEST_CASE(half_rounds_to_nearest_even) { check_every_value<Half>(10); }

BOOST_AUTO_TEST_CASE(bfloat16_rounds_to_nearest_even) { check_every_value<BFloat16>(7); }

BOOST_AUTO_TEST_SUITE_END()
