#include <algorithm>

#include <tenure/internal/model_walk.hpp>

#include "json_text.hpp"
#include "layer_tree.hpp"

namespace tenure::detail {
namespace {

using Form = TreeParameter::Form;

/// Writes a field, unless it is a parameter.
struct SettingWriter {
  JsonText& node;
  const std::string& key;

  void operator()(const Parameter* /*parameter*/) const {}
  void operator()(const Weights* /*parameters*/) const {}
  void operator()(const std::int64_t* value) const { node.integer(key, *value); }
  void operator()(const float* value) const { node.real(key, *value); }
  void operator()(const std::string* value) const { node.string(key, *value); }
  void operator()(const Activation* value) const { node.string(key, name_of(*value)); }
  void operator()(const Combine* value) const { node.string(key, name_of(*value)); }
  void operator()(const Interpolation* value) const { node.string(key, name_of(*value)); }
  void operator()(const std::vector<std::int64_t>* list) const {
    node.raw(key, json_integers(*list));
  }
  void operator()(const std::vector<float>* list) const { node.raw(key, json_reals(*list)); }
  void operator()(const Shape* shape) const { node.raw(key, json_integers(shape->extents())); }
  void operator()(const CustomSettings* settings) const {
    JsonText inner;
    for (const auto& [name, value] : *settings) inner.real(name, value);
    node.raw(key, inner.text());
  }
};

JsonText& add_settings(JsonText& node, const Layer& layer) {
  for (const Field& field : fields_of(layer)) {
    if (!field.is_omitted) std::visit(SettingWriter{node, field.name}, field.member);
  }
  return node;
}

/// A node with its type.
JsonText start_node(const Layer& layer) {
  return JsonText().string(
      "type", std::string(welvet_has(layer) ? "" : kOwnTypePrefix).append(kind_of(layer)));
}

/// Welvet's nodes have further keys, in an order of their own. All others are lists of fields.
class TreeWriter {
 public:
  /// A layer by the model's name for it, and by Welvet's.
  struct Name {
    std::string place;
    std::string path;

    [[nodiscard]] Name inner(const char* letter, std::size_t index) const {
      return {inside(place, index), path + letter + std::to_string(index)};
    }
  };

  /// The widths are as Welvet states them: a `View` has its last extent for both.
  struct Node {
    std::string json;
    std::int64_t inputs;
    std::int64_t outputs;
  };

  TreeWriter(const Model& model, const ParameterPaths* paths) : paths_(paths) {
    for (const PlacedLayer& layer : model.layers()) layers_.emplace(layer.place, layer);
  }

  Node describe(const Stack& stack, const Name& name) {
    const std::vector<Node> children = describe_all(stack.children, name, ".c");
    const std::int64_t inputs = children.front().inputs;
    const std::int64_t outputs = children.back().outputs;
    JsonText node;
    node.string("type", "Stack").integer("in", inputs).integer("out", outputs);
    add_modes(node, "child_modes", stack.child_modes);
    node.nonzero("alt_times", stack.alt_times).raw("children", list_of(children));
    return {node.text(), inputs, outputs};
  }

  std::vector<TreeParameter> parameters;

 private:
  static void add_modes(JsonText& node, std::string_view key, const std::vector<TrainMode>& modes) {
    std::vector<std::string> names;
    names.reserve(modes.size());
    for (const TrainMode& mode : modes) names.push_back(json_string(mode.name()));
    if (!names.empty()) node.raw(key, json_list(names));
  }

  static std::string list_of(const std::vector<Node>& nodes) {
    std::vector<std::string> items(nodes.size());
    std::ranges::transform(nodes, items.begin(), &Node::json);
    return json_list(items);
  }

  [[nodiscard]] const Layer& layer_at(const Name& name) const {
    return *layers_.at(name.place).layer;
  }

  [[nodiscard]] Node finish(const JsonText& node, const Name& name) const {
    const PlacedLayer& layer = layers_.at(name.place);
    return {node.text(), layer.inputs, layer.outputs};
  }

  std::vector<Node> describe_all(const std::vector<Layer>& layers, const Name& name,
                                 const char* letter) {
    std::vector<Node> nodes;
    nodes.reserve(layers.size());
    for (const Layer& layer : layers) {
      const Name inner = name.inner(letter, nodes.size());
      nodes.push_back(
          std::visit([&](const auto& own) { return this->describe(own, inner); }, layer));
    }
    return nodes;
  }

  /// Gives the path under which the parameter was added.
  std::string add(const Name& name, const Parameter& parameter, Form form) {
    parameters.push_back({paths_ != nullptr ? paths_->at(name.place) : name.path, parameter, form});
    return parameters.back().path;
  }

  std::string add_affine(const Dense& dense, const std::string& place, const std::string& path) {
    std::string matrix = add({inside(place, kWeight), path}, dense.weights, Form::matrix);
    if (dense.bias)
      add({inside(place, kBias), path + std::string(kBiasSuffix)}, *dense.bias, Form::bias);
    return matrix;
  }

  Node describe(const Dense& dense, const Name& name) {
    JsonText node = start_node(layer_at(name));
    add_settings(node, layer_at(name))
        .string("dtype", name_of(dense.weights.storage()))
        .string("format", "none")
        .integer("in", dense.weights.shape()[1])
        .integer("out", dense.weights.shape()[0])
        .string("weight", add_affine(dense, name.place, name.path + ".w"));
    return finish(node, name);
  }

  Node describe(const Parallel& parallel, const Name& name) {
    const std::vector<Node> branches = describe_all(parallel.branches, name, ".b");
    const std::int64_t width = branches.front().outputs;
    const bool are_alike =
        std::ranges::count(branches, width, &Node::outputs) == std::ssize(branches);
    const PlacedLayer& layer = layers_.at(name.place);
    JsonText node;
    node.string("type", "Parallel")
        .string("dtype",
                name_of(parallel.gate ? parallel.gate->weights.storage() : Storage::float32))
        .integer("in", layer.inputs)
        .integer("out", layer.outputs);
    add_settings(node, *layer.layer)
        .nonzero("out_feat", are_alike ? width : 0)
        .nonzero("seq_len", parallel.sequence_length);
    add_modes(node, "branch_modes", parallel.branch_modes);
    node.nonzero("alt_times", parallel.alt_times).raw("branches", list_of(branches));
    if (parallel.gate) {
      node.string("gate",
                  add_affine(*parallel.gate, inside(name.place, kGate), inside(name.path, kGate)));
    }
    return finish(node, name);
  }

  Node describe(const View& view, const Name& name) {
    JsonText node = start_node(layer_at(name));
    const std::int64_t width = view.shape.extents().back();
    return {add_settings(node, layer_at(name)).text(), width, width};
  }

  Node describe(const auto& /*other*/, const Name& name) {
    JsonText node = start_node(layer_at(name));
    add_settings(node, layer_at(name));
    const auto add_to = [&](JsonText& object, const std::string& key, const Parameter& parameter) {
      object.string(key,
                    add({inside(name.place, key), inside(name.path, key)}, parameter, Form::array));
    };
    for (const Field& field : fields_of(layer_at(name))) {
      if (const auto* one = std::get_if<Parameter*>(&field.member)) add_to(node, field.name, **one);
      if (const auto* several = std::get_if<Weights*>(&field.member)) {
        JsonText paths;
        for (const auto& [key, parameter] : **several) add_to(paths, key, parameter);
        node.raw(field.name, paths.text());
      }
    }
    return finish(node, name);
  }

  const ParameterPaths* paths_;
  std::map<std::string, PlacedLayer> layers_;
};

/// The width between the first two layers of what Welvet calls a bicameral model, or else 0.
std::int64_t bicameral_width(const std::vector<Layer>& layers) {
  if (layers.size() != 3 || !std::holds_alternative<Dense>(layers.back())) return 0;
  const auto* first = std::get_if<Dense>(&layers.front());
  const auto* middle = std::get_if<Parallel>(&layers[1]);
  const bool fits = first != nullptr && middle != nullptr && middle->combine == Combine::add;
  return fits ? first->weights.shape()[0] : 0;
}

}  // namespace

Cameral write_cameral(const Model& model, const ParameterPaths* paths) {
  TreeWriter writer(model, paths);
  const TreeWriter::Node root = writer.describe(model.root, {"", "cameral"});
  const std::int64_t hidden = bicameral_width(model.root.children);
  JsonText cameral;
  cameral.string("kind", hidden != 0 ? "bicameral" : "stack");
  if (model.train_mode != TrainMode()) cameral.string("train_mode", model.train_mode.name());
  cameral.integer("in", root.inputs).nonzero("hidden", hidden).integer("out", root.outputs);
  return {cameral.raw("root", root.json).text(), std::move(writer.parameters)};
}

}  // namespace tenure::detail
