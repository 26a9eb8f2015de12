// Follows a batch's shape through a model, and checks each layer on the way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tenure/internal/model_walk.hpp>

namespace tenure::detail {

/// The width that a layer asks of its inputs if nothing comes before it.
struct InputWidth {
  /// 0 if it takes any.
  std::int64_t width = 0;
  /// Whether the width is a mere suggestion, since only the count of numbers matters.
  bool is_view = false;

  [[nodiscard]] static InputWidth last_axis_of(const Parameter& parameter) {
    const Shape& shape = parameter.shape();
    return {shape.rank() == 0 ? 0 : shape.extents().back()};
  }
};

/// The shape of the batch between two layers.
struct BatchShape {
  std::int64_t width;
  /// Empty until a `View` changes the rows.
  std::optional<std::int64_t> rows;
  /// The extent between the batch and the features, after a `View` to three axes.
  std::optional<std::int64_t> sequence_length;
};

class ShapeInference {
 public:
  /// Throws unless the layers are sound. With no inputs, the first `View` gives the batch size.
  explicit ShapeInference(const Stack& root, const std::optional<Shape>& inputs = std::nullopt);

  /// Checks a layer, adds it to `layers`, and gives the shape of its outputs.
  BatchShape add(const std::string& place, const Layer& layer, const BatchShape& inputs);
  [[nodiscard]] std::optional<std::int64_t> rows_of(const BatchShape& shape) const {
    return shape.rows ? shape.rows : batch_size;
  }

  std::optional<std::int64_t> batch_size;
  std::int64_t input_width = 0;
  BatchShape outputs{};
  std::vector<PlacedLayer> layers;
};

/// One layer's part in that.
struct LayerCheck {
  ShapeInference& model;
  std::string place;
  BatchShape inputs;

  /// `cause` continues a sentence whose subject is the layer.
  template <class... Parts>
  void require(bool holds, const Parts&... cause) const {
    if (!holds) fail("Model", "layer ", place, " ", cause...);
  }
  void require_within(const char* things, std::int64_t count, std::int64_t least,
                      std::int64_t most) const {
    require(count >= least && count <= most, "must have ", least, " to ", most, ' ', things,
            ", not ", count);
  }
  void require_width(std::int64_t wanted) const;
  /// Each parameter must be a vector as wide as the inputs.
  void require_per_feature(const Layer& layer) const;
  void require_epsilon(float epsilon) const;

  [[nodiscard]] BatchShape with_width(std::int64_t width) const {
    return {width, inputs.rows, inputs.sequence_length};
  }
};

}  // namespace tenure::detail
