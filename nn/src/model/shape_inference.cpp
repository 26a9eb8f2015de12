// Follows a batch's shape through a model, and checks each layer on the way.
#include <cmath>
#include <limits>
#include <tuple>

#include <tenure/internal/model_walk.hpp>

namespace tenure {
namespace {

using namespace detail;

/// What a layer asks of its input if nothing comes before it.
struct Entrance {
  /// 0 for any.
  std::int64_t width = 0;
  /// Whether the width is a mere suggestion, since only the count of numbers matters.
  bool is_view = false;
};

Entrance entrance_of(const Layer& layer);

Entrance along_last_axis(const Parameter& parameter) {
  const Shape& shape = parameter.shape();
  return {shape.rank() == 0 ? 0 : shape.extents().back()};
}

Entrance entrance_of(const Dense& dense) { return along_last_axis(dense.weights); }
Entrance entrance_of(const BatchNorm& norm) { return along_last_axis(norm.scale); }
Entrance entrance_of(const Scaling& scaling) { return along_last_axis(scaling.factor); }
Entrance entrance_of(const Dropout& /*dropout*/) { return {}; }

Entrance entrance_of(const View& view) {
  const Shape& shape = view.shape;
  const bool has_batch = shape.rank() > 1 && shape[0] > 0;
  return {has_batch ? shape.elements() / shape[0] : shape.elements(), true};
}

Entrance entrance_of(const Stack& stack) {
  for (const Layer& child : stack.children) {
    if (const Entrance entrance = entrance_of(child); entrance.width != 0) return entrance;
  }
  return {};
}

Entrance entrance_of(const Parallel& parallel) {
  Entrance found = parallel.gate ? entrance_of(*parallel.gate) : Entrance{};
  for (const Layer& branch : parallel.branches) {
    const Entrance entrance = entrance_of(branch);
    if (found.width == 0 || (found.is_view && entrance.width != 0)) found = entrance;
  }
  return found;
}

Entrance entrance_of(const Layer& layer) {
  return std::visit([](const auto& own) { return entrance_of(own); }, layer);
}

class Survey {
 public:
  /// With no batch size, the first `View` says what it is.
  explicit Survey(const Stack& root, std::optional<Shape> inputs = std::nullopt) {
    walk_layers(root, [](const std::string& /*place*/, const auto& /*layer*/) {});  // The depth.
    const Entrance entrance = entrance_of(root);
    if (inputs) batch_size = (*inputs)[0];
    input_width = inputs && entrance.is_view ? (*inputs)[1] : entrance.width;
    outputs = follow("", root, {.width = input_width});
    if (input_width == 0) fail("Model", "no layer says how wide the inputs are");
  }

  struct Flow {
    std::int64_t width;
    /// Nothing as long as they are the batch's.
    std::optional<std::int64_t> rows;
    /// The extent between the batch and the features, after a `View` to three axes.
    std::optional<std::int64_t> sequence_length;
  };

  [[nodiscard]] std::optional<std::int64_t> rows_of(const Flow& flow) const {
    return flow.rows ? flow.rows : batch_size;
  }

  std::optional<std::int64_t> batch_size;
  std::int64_t input_width;
  Flow outputs{};
  std::vector<PlacedLayer> layers;

 private:
  template <class... Parts>
  static void require(bool holds, const std::string& place, const Parts&... cause) {
    if (!holds) fail("Model", "layer ", place, " ", cause...);
  }

  static void require_width(const std::string& place, std::int64_t wanted, const Flow& flow) {
    require(wanted == flow.width, place, "takes ", wanted, " inputs but the layer before it gives ",
            flow.width);
  }

  template <class Kind>
  static void require_per_feature(const std::string& place, const Kind& layer, const Flow& flow) {
    const std::int64_t features = entrance_of(layer).width;
    visit_own_parameters("", layer, [&](const std::string& name, const Parameter& own, Role) {
      require(features > 0 && own.shape() == Shape{features}, place, "has ", features,
              " features but a ", name, " of ", own.shape());
    });
    require_width(place, features, flow);
  }

  Flow follow(const std::string& place, const Layer& layer, const Flow& flow) {
    const std::size_t index = layers.size();
    layers.push_back({place, &layer, flow.width, 0});
    const Flow after =
        std::visit([&](const auto& own) { return this->follow(place, own, flow); }, layer);
    layers[index].outputs = after.width;
    return after;
  }

  static Flow follow(const std::string& place, const Dense& dense, Flow flow) {
    const Shape& shape = dense.weights.shape();
    require(shape.rank() == 2 && shape.elements() > 0, place,
            "must have a matrix as its weights, not ", shape);
    if (dense.bias) {
      require(dense.bias->shape() == Shape{shape[0]}, place, "has ", shape[0],
              " outputs but a bias of ", dense.bias->shape());
    }
    require_width(place, shape[1], flow);
    std::ignore = name_of(dense.activation);  // Throws for a value outside the enumeration.
    flow.width = shape[0];
    return flow;
  }

  static Flow follow(const std::string& place, const BatchNorm& norm, const Flow& flow) {
    require_per_feature(place, norm, flow);
    require(norm.momentum >= 0 && norm.momentum <= 1, place,
            "must have a momentum from 0 to 1, not ", norm.momentum);
    require(norm.epsilon > 0 && std::isfinite(norm.epsilon), place,
            "must have a positive epsilon, not ", norm.epsilon);
    std::ignore = name_of(norm.activation);
    return flow;
  }

  static Flow follow(const std::string& place, const Dropout& dropout, const Flow& flow) {
    require(dropout.probability >= 0 && dropout.probability < 1, place,
            "must have a probability from 0 to below 1, not ", dropout.probability);
    return flow;
  }

  static Flow follow(const std::string& place, const Scaling& scaling, const Flow& flow) {
    require_per_feature(place, scaling, flow);
    return flow;
  }

  Flow follow(const std::string& place, const View& view, const Flow& flow) {
    const Shape& shape = view.shape;
    const std::int64_t numbers = shape.elements();
    require(shape.rank() > 0 && numbers > 0, place, "cannot view anything as ", shape);
    require(flow.width > 0 && numbers % flow.width == 0, place, "cannot view rows of ", flow.width,
            " as ", shape);
    if (!rows_of(flow)) batch_size = numbers / flow.width;
    require(rows_of(flow) == numbers / flow.width, place, "is a View to ", shape, ", which takes ",
            numbers / flow.width, " rows of ", flow.width, ", not ", rows_of(flow).value_or(0));
    const std::int64_t width = shape.extents().back();
    return {width, numbers / width, shape.rank() == 3 ? shape[1] : 0};
  }

  Flow follow(const std::string& place, const Stack& stack, Flow flow) {
    if (stack.children.empty()) {
      fail("Model", place.empty() ? "the root" : "stack " + place, " has no layers");
    }
    for (std::size_t index = 0; index < stack.children.size(); ++index) {
      flow = follow(inside(place, index), stack.children[index], flow);
    }
    return flow;
  }

  Flow follow(const std::string& place, const Parallel& parallel, const Flow& flow) {
    require(!parallel.branches.empty(), place, "has no branches");
    const std::int64_t length = parallel.sequence_length;
    require(length == 0 || (length > 0 && flow.sequence_length.value_or(length) == length), place,
            "wants sequences of ", length, " rows, which it is not given");
    const std::string_view combine = name_of(parallel.combine);

    Flow whole = follow(inside(place, 0), parallel.branches.front(), flow);
    for (std::size_t index = 1; index < parallel.branches.size(); ++index) {
      const Flow part = follow(inside(place, index), parallel.branches[index], flow);
      require(rows_of(part) == rows_of(whole), place, "has branches that differ in their rows");
      if (parallel.combine == Combine::concat) {
        require(part.width <= std::numeric_limits<std::int64_t>::max() - whole.width, place,
                "is too wide");
        whole.width += part.width;
      } else {
        require(part.width == whole.width, place, "cannot ", combine, " branches of ", whole.width,
                " and ", part.width, " outputs");
      }
    }

    if (parallel.combine == Combine::filter) {
      require(parallel.gate.has_value(), place, "is a filter with no gate");
      require(rows_of(whole) == rows_of(flow), place, "is a filter whose branches change the rows");
    }
    if (parallel.gate) {
      const std::int64_t shares = follow(inside(place, kGate), *parallel.gate, flow).width;
      require(shares == std::ssize(parallel.branches), place, "has ", parallel.branches.size(),
              " branches but a gate with ", shares, " outputs");
      require(parallel.gate->activation == Activation::linear, place, "must have a linear gate");
    }
    return whole;
  }
};

}  // namespace

void Model::validate() const { std::ignore = Survey(root); }

std::int64_t Model::inputs() const { return Survey(root).input_width; }

std::int64_t Model::outputs() const { return Survey(root).outputs.width; }

std::optional<std::int64_t> Model::fixed_batch_size() const { return Survey(root).batch_size; }

std::vector<PlacedLayer> Model::layers() const { return Survey(root).layers; }

Shape Model::output_shape(const Shape& inputs) const {
  if (inputs.rank() != 2) fail("Model", "the inputs must be [rows, features], not ", inputs);
  const Survey survey(root, inputs);
  if (inputs[1] != survey.input_width) {
    fail("Model", "the inputs have ", inputs[1], " features but the model takes ",
         survey.input_width);
  }
  return {survey.rows_of(survey.outputs).value(), survey.outputs.width};
}

}  // namespace tenure
