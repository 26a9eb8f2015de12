#include "shape_inference.hpp"

#include <cmath>
#include <tuple>

#include "layers/stack.hpp"

namespace tenure {

using namespace detail;

ShapeInference::ShapeInference(const Stack& root, const std::optional<Shape>& inputs) {
  // The walk refuses a depth that the recursions below could not take.
  for_each_layer(root.children, [](const std::string& /*place*/, const Layer& /*layer*/) {});
  const InputWidth wanted = LayerDefinition<Stack>::input_width(root);
  if (inputs) batch_size = (*inputs)[0];
  input_width = inputs && wanted.is_view ? (*inputs)[1] : wanted.width;
  outputs = LayerDefinition<Stack>::output_shape(root, {*this, "", {.width = input_width}});
  if (input_width == 0) fail("Model", "no layer says how wide the inputs are");
}

BatchShape ShapeInference::add(const std::string& place, const Layer& layer,
                               const BatchShape& inputs) {
  const std::size_t index = layers.size();
  layers.push_back({place, &layer, inputs.width, 0});
  std::ignore = settings_of(layer);  // Throws for a value outside its enumeration.
  const BatchShape after = output_shape_of(layer, {*this, place, inputs});
  layers[index].outputs = after.width;
  return after;
}

void LayerCheck::require_width(std::int64_t wanted) const {
  require(wanted == inputs.width, "takes ", wanted, " inputs but the layer before it gives ",
          inputs.width);
}

void LayerCheck::require_per_feature(const Layer& layer) const {
  const std::int64_t features = input_width_of(layer).width;
  for_each_parameter(fields_of(layer),
                     [&](const std::string& name, const Parameter& own, Role /*role*/) {
                       require(features > 0 && own.shape() == Shape{features}, "has ", features,
                               " features but a ", name, " of ", own.shape());
                     });
  require_width(features);
}

void LayerCheck::require_epsilon(float epsilon) const {
  require(epsilon > 0 && std::isfinite(epsilon), "must have a positive epsilon, not ", epsilon);
}

void Model::validate() const { std::ignore = ShapeInference(root); }

std::int64_t Model::inputs() const { return ShapeInference(root).input_width; }

std::int64_t Model::outputs() const { return ShapeInference(root).outputs.width; }

std::optional<std::int64_t> Model::fixed_batch_size() const {
  return ShapeInference(root).batch_size;
}

std::vector<PlacedLayer> Model::layers() const { return ShapeInference(root).layers; }

Shape Model::output_shape(const Shape& inputs) const {
  if (inputs.rank() != 2) fail("Model", "the inputs must be [rows, features], not ", inputs);
  const ShapeInference shapes(root, inputs);
  if (inputs[1] != shapes.input_width) {
    fail("Model", "the inputs have ", inputs[1], " features but the model takes ",
         shapes.input_width);
  }
  return {shapes.rows_of(shapes.outputs).value(), shapes.outputs.width};
}

}  // namespace tenure
