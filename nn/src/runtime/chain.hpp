// Element-wise work that follows a kernel's own, while its numbers are still in registers.
// chain_kernel.hpp does it.
#pragma once

#include <cstdint>
#include <tuple>

#include <tenure/nn/activation.hpp>

#include "matrix.hpp"
#include "objectives/fused_loss.hpp"

namespace tenure::detail {

/// Its *stages* come in the order of its members. Each may be absent, and so may each result.
struct Chain {
  /// `activation(frequency * (x + bias))`.
  struct Activate {
    static constexpr unsigned kBit = 1;
    Activation activation = Activation::linear;
    const float* bias = nullptr;
    float frequency = 1;
    /// A place to keep the activation's inputs for the backward pass.
    Matrix preactivations;
    Matrix result;
  };

  /// `factor * (x + addend)`.
  struct Add {
    static constexpr unsigned kBit = 2;
    Matrix addend;
    float factor = 1;
    Matrix result;
  };

  /// Serves both passes of dropout. The same key gives the same zeros, so no mask is stored.
  struct Drop {
    static constexpr unsigned kBit = 4;
    float probability = 0;
    const std::uint64_t* key = nullptr;
    /// Where the layer's draws begin in the key's sequence, and how many each row takes.
    std::int64_t first_draw = 0;
    std::int64_t width = 0;
    Matrix result;
  };

  /// From a model's outputs to the gradient of an element-wise loss.
  struct Loss {
    static constexpr unsigned kBit = 8;
    FusedLoss loss;
    Matrix targets;
    /// Takes each chunk's part of the mean loss.
    float* terms = nullptr;
    Matrix result;
  };

  /// Takes the gradient of an activation's outputs back to its inputs, times `factor`. With no
  /// activation, it only converts to the result's type.
  struct Derive {
    static constexpr unsigned kBit = 16;
    Activation activation = Activation::linear;
    Matrix preactivations;
    float factor = 1;
    Matrix result;
  };

  /// The kernel's own.
  Matrix result;
  Activate activate;
  Add add;
  Drop drop;
  Loss loss;
  Derive derive;
  /// The `kBit` of each that it has.
  unsigned stages = 0;

  template <class Stage>
  [[nodiscard]] bool can_take() const {
    return stages < Stage::kBit;
  }
  /// Returns its own copy.
  template <class Stage>
  Stage& take(const Stage& stage) {
    stages |= Stage::kBit;
    return std::get<Stage&>(std::tie(activate, add, drop, loss, derive)) = stage;
  }
};

}  // namespace tenure::detail
