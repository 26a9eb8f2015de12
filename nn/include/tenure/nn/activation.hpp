#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <tenure/api.hpp>

namespace tenure {

/// Every activation passes NaN on. Welvet has those up to `relu2`.
enum class Activation : std::uint8_t {
  linear,  ///< Changes nothing.
  relu,
  silu,  ///< x sigmoid(x).
  gelu,  ///< In its tanh form.
  tanh,
  sigmoid,
  leaky_relu,  ///< With the slope 0.01 below zero.
  relu2,       ///< ReLU, squared.
  sine,        ///< A `Dense` multiplies by its `frequency` first.
  softplus,    ///< log(1 + exp(x)).
  squareplus,  ///< (x + sqrt(x^2 + 4)) / 2.
  exponential,
  elu,  ///< exp(x) - 1 below zero.
};

/// All of them, in order.
inline constexpr std::array kActivations{
    Activation::linear, Activation::relu,     Activation::silu,       Activation::gelu,
    Activation::tanh,   Activation::sigmoid,  Activation::leaky_relu, Activation::relu2,
    Activation::sine,   Activation::softplus, Activation::squareplus, Activation::exponential,
    Activation::elu};

/// The name that model files use, such as "LeakyReLU".
[[nodiscard]] TENURE_API std::string_view name_of(Activation activation);

}  // namespace tenure
