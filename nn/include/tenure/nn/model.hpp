// A network and its parameters as a plain value on the host. It needs no device.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tenure/nn/activation.hpp>
#include <tenure/nn/parameter.hpp>
#include <tenure/nn/train_mode.hpp>

namespace tenure {

struct DenseOptions {
  Activation activation = Activation::linear;
  bool bias = true;
  std::uint64_t seed = 0;
};

/// `activation(weights x + bias)` for each row x.
struct Dense {
  Parameter weights;              ///< [outputs, inputs]
  std::optional<Parameter> bias;  ///< [outputs]
  Activation activation = Activation::linear;

  /// Draws every parameter uniformly from within 1/sqrt(inputs) of zero, as PyTorch does.
  [[nodiscard]] static Dense random(std::int64_t inputs, std::int64_t outputs,
                                    const DenseOptions& options = {});

  friend bool operator==(const Dense&, const Dense&) = default;
};

struct Layer;

/// One layer or more, applied in order.
struct Stack {
  std::vector<Layer> children;
  /// Welvet's training settings. They never affect the outputs.
  std::vector<TrainMode> child_modes;
  std::int64_t alt_times = 0;

  friend bool operator==(const Stack&, const Stack&);
};

struct Layer : std::variant<Dense, Stack> {
  using variant::variant;

  friend bool operator==(const Layer& a, const Layer& b);
};

struct Model {
  /// How deep stacks may be nested, the root included.
  static constexpr int kMaxDepth = 64;

  Stack root;
  TrainMode train_mode = TrainMode::normal_bp();
  /// Notes in UTF-8 that are saved with the model, and never affect its outputs.
  std::map<std::string, std::string, std::less<>> metadata;

  /// Throws `InvalidArgument`, naming the layer, unless the layers fit together.
  void validate() const;
  /// The widths of an input row and of an output row. They throw as `validate` does.
  [[nodiscard]] std::int64_t inputs() const;
  [[nodiscard]] std::int64_t outputs() const;

  [[nodiscard]] Weights weights() const;
  /// Replaces every parameter, or none: the names and shapes must be exactly those of `weights()`.
  void set_weights(const Weights& replacements);

  /// A mode other than NormalBP that the model or one of its stacks asks for, if there is one.
  [[nodiscard]] std::optional<TrainMode> other_train_mode() const;
  /// Sets the train mode to NormalBP and clears every stack's, so that a session may train this.
  void use_backpropagation();

  friend bool operator==(const Model&, const Model&) = default;
};

struct MlpOptions {
  /// Of the hidden layers. The last layer is linear.
  Activation activation = Activation::relu;
  bool bias = true;
  std::uint64_t seed = 0;
};

/// Random dense layers between neighbouring widths: {784, 256, 10} makes two.
[[nodiscard]] Model make_mlp(const std::vector<std::int64_t>& widths,
                             const MlpOptions& options = {});

}  // namespace tenure
