// A network and its parameters as a plain value on the host. It needs no device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/nn/layers.hpp>

namespace tenure {

/// A layer, as `Model::layers` lists it.
struct PlacedLayer {
  /// Such as "2.1", for the second child or branch of the layer in third place.
  std::string place;
  /// Points into the model.
  const Layer* layer;
  /// The widths of its rows.
  std::int64_t inputs;
  std::int64_t outputs;
};

/// Layers and their parameters. Copies are independent, and cheap, since parameters are immutable.
struct TENURE_API Model {
  /// How deep stacks and parallels may be nested, the root included.
  static constexpr int kMaxDepth = 64;

  Stack root;
  TrainMode train_mode = TrainMode::normal_bp();
  /// Notes in UTF-8 that are saved with the model, and never affect its outputs.
  std::map<std::string, std::string, std::less<>> metadata;

  /// Throws `InvalidArgument`, naming the layer, unless the layers are sound and fit together.
  /// So do the five functions that follow it.
  void validate() const;
  /// The widths of an input row and of an output row.
  [[nodiscard]] std::int64_t inputs() const;
  [[nodiscard]] std::int64_t outputs() const;
  /// The only batch size that the model takes, if it has a `View`.
  [[nodiscard]] std::optional<std::int64_t> fixed_batch_size() const;
  /// [rows, features] of the outputs for such inputs. Throws too if the model cannot take them.
  [[nodiscard]] Shape output_shape(const Shape& inputs) const;
  /// All below the root, depth first, parents before children.
  [[nodiscard]] std::vector<PlacedLayer> layers() const;

  /// Every parameter by name, running statistics and scalings included.
  [[nodiscard]] Weights weights() const;
  /// Replaces every parameter, or none: the names and shapes must be exactly those of `weights()`.
  void set_weights(const Weights& replacements);

  /// Gives each `CustomLayer` of this type its function, as after loading.
  void attach(std::string_view type, const std::shared_ptr<const LayerFunction>& function);

  /// A mode other than NormalBP that the model or one of its layers asks for, if there is one.
  [[nodiscard]] std::optional<TrainMode> other_train_mode() const;
  /// Sets the train mode to NormalBP and clears every layer's, so that a session may train this.
  void use_backpropagation();

  friend bool operator==(const Model&, const Model&) = default;
};

struct MlpOptions {
  /// The hidden layers' activation. The last layer is linear.
  Activation activation = Activation::relu;
  bool bias = true;
  std::uint64_t seed = 0;
  /// Puts a `BatchNorm` between each hidden layer and its activation.
  bool batch_norm = false;
  /// Unless 0, puts a `Dropout` of this probability after each hidden activation.
  float dropout = 0;
  /// With `Activation::sine` and no batch norm, the model is a SIREN of this frequency.
  float frequency = 30;
};

/// Random dense layers between neighbouring widths: {784, 256, 10} makes two. Each gets its own
/// seed from that of the options. Throws `InvalidArgument` unless there are two widths or more, all
/// positive.
[[nodiscard]] TENURE_API Model make_mlp(const std::vector<std::int64_t>& widths,
                                        const MlpOptions& options = {});

/// A model that evaluates alike, to rounding, with none of the layers that Welvet lacks: each
/// `BatchNorm` and `Scaling` is folded into a neighbouring `Dense`, each `Dropout` is left out,
/// and an `Identity` that is a whole branch becomes a `Dense`.
/// Throws `InvalidArgument`, naming the layer and the reason, where that cannot be done.
[[nodiscard]] TENURE_API Model folded(const Model& model);

}  // namespace tenure
