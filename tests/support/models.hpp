// Layers with no number left at its default, and models that together have every kind.
#pragma once

#include <cstdint>

#include <tenure/nn.hpp>

#include "testing.hpp"

namespace tenure::testing {

inline Parameter random_vector(std::int64_t count, unsigned seed, float low = -1, float high = 1) {
  return {{count}, random_floats(count, seed, low, high)};
}

inline Dense dense(std::int64_t inputs, std::int64_t outputs,
                   Activation activation = Activation::linear) {
  return Dense::random(inputs, outputs,
                       {.activation = activation,
                        .seed = static_cast<std::uint64_t>((inputs * 1000) + (outputs * 10)) +
                                static_cast<std::uint64_t>(activation),
                        .frequency = 3});
}

inline BatchNorm batch_norm(std::int64_t features, Activation activation = Activation::linear) {
  BatchNorm norm(random_vector(features, 11, 0.5, 1.5), random_vector(features, 12), 0.25F);
  norm.running_mean = random_vector(features, 13);
  norm.running_variance = random_vector(features, 14, 0.5, 2);
  norm.epsilon = 1e-3F;
  return norm.then(activation);
}

inline LayerNorm layer_norm(std::int64_t features, Activation activation = Activation::linear) {
  LayerNorm norm(features);
  norm.scale = random_vector(features, 31, 0.5, 1.5);
  norm.bias = random_vector(features, 32);
  norm.epsilon = 1e-3F;
  return norm.then(activation);
}

inline Scaling scaling(std::int64_t features) {
  return {random_vector(features, 21), random_vector(features, 22, 0.5, 2),
          random_vector(features, 23)};
}

/// With weights of the size that training gives them.
inline HashGrid grid(std::int64_t inputs, HashGridOptions options) {
  HashGrid made = HashGrid::random(inputs, options);
  made.weights = random_vector(made.weights.shape()[0], 41);
  return made;
}

/// Takes 8 inputs and gives 3 outputs, through every encoding.
inline Model field_model() {
  using enum Activation;
  const HashGrid smooth = grid(2, {.levels = 3,
                                   .log2_entries = 4,
                                   .base_resolution = 2,
                                   .interpolation = Interpolation::smoothstep});
  return {Stack{{composite({{2, smooth},
                            {3, SphericalHarmonics{3}},
                            {1, Frequency{1, 2}},
                            {1, OneBlob{1, 3}},
                            {1, TriangleWave{1, 3}}}),
                 dense(25, 9, softplus), dense(9, 3)}}};
}

/// Takes 6 features and gives 3, at any batch size.
inline Model rich_model() {
  using enum Activation;
  const Parallel mixture{
      .branches = {dense(8, 5, tanh), Stack{{dense(8, 4), batch_norm(4, gelu), dense(4, 5)}}},
      .combine = Combine::filter,
      .gate = dense(8, 2)};
  return {Stack{{scaling(6), dense(6, 8), batch_norm(8, silu), Dropout{0.25F},
                 Parallel{{mixture, dense(8, 2, sigmoid)}}, dense(7, 3)}}};
}

/// Takes two indices below 5 and gives 3 outputs, through the layers and activations that Welvet
/// lacks.
inline Model embedding_model() {
  using enum Activation;
  return {Stack{{Embedding::random(5, 4, {.inputs = 2}), dense(8, 6, sine), Identity{},
                 residual({layer_norm(6, elu), dense(6, 7, softplus), dense(7, 6, squareplus)}),
                 dense(6, 3, exponential)}}};
}

}  // namespace tenure::testing
