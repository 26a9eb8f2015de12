// The layers of a model, as plain values on the host. Each takes rows of features.
// `Model::validate` checks their fields.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/nn/activation.hpp>
#include <tenure/nn/encodings.hpp>
#include <tenure/nn/parameter.hpp>
#include <tenure/nn/train_mode.hpp>

namespace tenure {

struct DenseOptions {
  Activation activation = Activation::linear;
  bool bias = true;
  /// The same seed gives the same weights, so give each layer its own.
  std::uint64_t seed = 0;
  /// For `Activation::sine` alone: SIREN's omega, and whether the layer takes the coordinates.
  float frequency = 30;
  bool is_first_layer = false;
};

/// `activation(weights x + bias)` for each row x.
struct TENURE_API Dense {
  Parameter weights;              ///< [outputs, inputs]
  std::optional<Parameter> bias;  ///< [outputs]
  Activation activation = Activation::linear;
  /// A sine gives `sin(frequency * (weights x + bias))`. With any other activation it must be 1.
  float frequency = 1;

  /// Draws every parameter uniformly from within 1/sqrt(inputs) of zero, as PyTorch does. A sine's
  /// weights are SIREN's: within sqrt(6/inputs)/frequency, or 1/inputs in the first layer. Layers
  /// of one shape and seed start alike. Throws `InvalidArgument` unless both widths are positive.
  [[nodiscard]] static Dense random(std::int64_t inputs, std::int64_t outputs,
                                    const DenseOptions& options = {});

  friend bool operator==(const Dense&, const Dense&) = default;
};

/// `activation((x - mean) / sqrt(variance + epsilon) * scale + bias)` for each feature. Training
/// takes the mean and variance of the batch, and evaluation the running ones.
struct TENURE_API BatchNorm {
  static constexpr float kDefaultMomentum = 0.1F;

  /// The scale starts as 1 and the bias as 0. Throws `InvalidArgument` unless there are features.
  explicit BatchNorm(std::int64_t features, float with_momentum = kDefaultMomentum);
  /// With the given scale and bias, and fresh running statistics.
  BatchNorm(const Parameter& with_scale, const Parameter& with_bias,
            float with_momentum = kDefaultMomentum);

  /// A copy with another activation.
  [[nodiscard]] BatchNorm then(Activation function) const;

  /// All four are [features]. The running mean starts as 0, and the running variance as 1.
  Parameter scale;
  Parameter bias;
  Parameter running_mean;
  Parameter running_variance;
  /// The weight of each new batch in the running statistics, in [0, 1].
  float momentum;
  float epsilon = 1e-5F;
  Activation activation = Activation::linear;

  friend bool operator==(const BatchNorm&, const BatchNorm&) = default;
};

/// In training, zeroes numbers at random and scales up the others to keep the mean. In evaluation
/// it does nothing.
struct Dropout {
  /// The probability of zeroing an element, in [0, 1).
  float probability = 0.5F;

  friend bool operator==(const Dropout&, const Dropout&) = default;
};

/// `(x - center) * factor + offset` for each feature, to convert the units of inputs or outputs.
/// It is never trained.
struct Scaling {
  /// All three are [features].
  Parameter center;
  Parameter factor;
  Parameter offset;

  friend bool operator==(const Scaling&, const Scaling&) = default;
};

/// The batch's numbers in another shape, whose last axis is the features and whose other axes
/// together are the rows. It therefore fixes the model's batch size.
struct View {
  Shape shape;

  friend bool operator==(const View&, const View&) = default;
};

/// `activation((x - mean) / sqrt(variance + epsilon) * scale + bias)`, with the mean and the
/// variance of each row.
struct LayerNorm {
  /// The scale starts as 1 and the bias as 0.
  explicit LayerNorm(std::int64_t features)
      : scale(Parameter::filled({features}, 1)), bias(Parameter::filled({features}, 0)) {}

  /// A copy with another activation.
  [[nodiscard]] LayerNorm then(Activation function) const {
    LayerNorm copy = *this;
    copy.activation = function;
    return copy;
  }

  Parameter scale;  ///< [features]
  Parameter bias;   ///< [features]
  float epsilon = 1e-5F;
  Activation activation = Activation::linear;

  friend bool operator==(const LayerNorm&, const LayerNorm&) = default;
};

struct EmbeddingOptions {
  /// How many indices each row has.
  std::int64_t inputs = 1;
  std::uint64_t seed = 0;
};

/// Each input is an index, as a whole float. The outputs are the rows of `weights` that those name,
/// side by side. Any other input gives NaN, and is reported as a bad label is.
struct TENURE_API Embedding {
  /// Float32 holds every index up to this.
  static constexpr std::int64_t kMaxEntries = 1 << 24;

  Parameter weights;  ///< [entries, width]
  /// How many indices each row has.
  std::int64_t inputs = 1;

  /// Draws the weights from the standard normal distribution, as PyTorch does. Throws
  /// `InvalidArgument` unless the sizes are positive, with at most `kMaxEntries` entries.
  [[nodiscard]] static Embedding random(std::int64_t entries, std::int64_t width,
                                        const EmbeddingOptions& options = {});

  friend bool operator==(const Embedding&, const Embedding&) = default;
};

/// Gives its inputs. As a branch of a `Parallel`, it is a skip connection.
struct Identity {
  friend bool operator==(const Identity&, const Identity&) = default;
};

/// Gives `count` of its inputs, from the one numbered `first`.
struct Columns {
  std::int64_t inputs = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;

  friend bool operator==(const Columns&, const Columns&) = default;
};

class LayerFunction;

/// A layer of your own. All but its `function` is saved, so any program can load, inspect and
/// convert the model; `Model::attach` gives the function back.
///
/// The names of parameters and settings consist of a to z, 0 to 9 and the underscore.
struct CustomLayer {
  /// Your name for this kind of layer, in letters, digits, underscores and dots.
  std::string type;
  /// The widths of an input row and of an output row.
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  /// Vectors and matrices, which a session trains. `freeze_biases` goes by the name "bias".
  Weights parameters;
  /// Finite numbers that are not trained.
  std::map<std::string, float, std::less<>> settings;
  /// See <tenure/nn/custom.hpp>.
  std::shared_ptr<const LayerFunction> function;

  /// Does not compare the functions.
  friend TENURE_API bool operator==(const CustomLayer& a, const CustomLayer& b);
};

struct Layer;

/// One layer or more, applied in order.
struct Stack {
  std::vector<Layer> children;
  /// Welvet's training settings. They never affect the outputs.
  std::vector<TrainMode> child_modes;
  std::int64_t alt_times = 0;

  friend TENURE_API bool operator==(const Stack&, const Stack&);
};

/// How a `Parallel` joins its branches' outputs. All but `concat` need branches of one width.
enum class Combine : std::uint8_t {
  /// Side by side, in the order of the branches.
  concat,
  add,
  avg,
  /// A sum weighted, row by row, by the softmax of the gate's outputs.
  filter,
};

/// One branch or more, each of which gets the whole input.
struct Parallel {
  std::vector<Layer> branches;
  Combine combine = Combine::concat;
  /// Linear, with an output for each branch. Only `filter` uses it, and needs it.
  std::optional<Dense> gate;
  /// Welvet's settings. They never affect the outputs.
  std::int64_t sequence_length = 0;
  std::vector<TrainMode> branch_modes;
  std::int64_t alt_times = 0;

  friend TENURE_API bool operator==(const Parallel&, const Parallel&);
};

/// Any one layer. Use it as the variant that it is.
struct Layer : std::variant<Dense, BatchNorm, Dropout, Scaling, View, Stack, Parallel, LayerNorm,
                            Embedding, Identity, CustomLayer, Columns, HashGrid, Frequency,
                            TriangleWave, OneBlob, SphericalHarmonics> {
  using variant::variant;

  friend TENURE_API bool operator==(const Layer& a, const Layer& b);
};

/// A residual block: `x + f(x)`, where `f` applies the layers in order.
[[nodiscard]] TENURE_API Parallel residual(std::vector<Layer> layers);

/// A layer for some of the inputs.
struct CompositePart {
  std::int64_t inputs;
  Layer layer;
};
/// Gives each layer the next of the inputs, and puts their outputs side by side. Each branch is a
/// `Stack` of `Columns` and the layer.
[[nodiscard]] TENURE_API Parallel composite(const std::vector<CompositePart>& parts);

/// A value of a layer that is not a parameter, under its name in model files.
struct LayerSetting {
  std::string name;
  std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>>
      value;
};

/// The settings that affect a layer's outputs, without those of the layers inside it.
[[nodiscard]] TENURE_API std::vector<LayerSetting> settings_of(const Layer& layer);
/// How many numbers an optimizer can change in a layer, without the layers inside it.
[[nodiscard]] TENURE_API std::int64_t trainable_count(const Layer& layer);

/// The enumerator's name, such as "concat".
[[nodiscard]] TENURE_API std::string_view name_of(Combine combine);
/// The name of the layer's type, such as "BatchNorm".
[[nodiscard]] TENURE_API std::string_view kind_of(const Layer& layer);

}  // namespace tenure
