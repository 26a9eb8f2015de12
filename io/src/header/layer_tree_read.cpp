#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/spelling.hpp>

#include "layer_tree.hpp"

namespace tenure::detail {
namespace {

Activation activation_of(const JsonObject& node) {
  const std::string spelt = node.string("activation");
  const std::string_view name = trimmed(spelt);
  if (name.empty()) return Activation::linear;
  for (const Activation activation : kActivations) {
    // Welvet numbers them in the same order, from -1.
    const std::string number = std::to_string(static_cast<int>(activation) - 1);
    if (name == name_of(activation) || name == number) return activation;
  }
  node.fail("the activation ", json_string(spelt), " is unknown; letter case matters");
}

Combine combine_of(const JsonObject& node) {
  const std::string name = node.string("combine");
  if (name.empty()) return Combine::concat;
  for (const Combine combine : {Combine::concat, Combine::add, Combine::avg, Combine::filter}) {
    if (name == name_of(combine)) return combine;
  }
  node.fail("the combine mode ", json_string(name), " is unknown; letter case matters");
}

std::vector<TrainMode> modes_of(const JsonObject& node, std::string_view key) {
  const std::vector<std::string> names = node.strings(key);
  return {names.begin(), names.end()};
}

std::string path_of(const JsonObject& node, std::string_view key) {
  std::string path = node.string(key);
  if (path.empty()) node.fail("a ", node.string("type"), " needs a \"", key, "\"");
  return path;
}

class TreeReader {
 public:
  explicit TreeReader(ParameterSource& source) : source_(source) {}

  static void collect_unsupported(const JsonObject& node, std::set<std::string>& types) {
    const std::string type = node.string("type");
    if (!readers().contains(type)) types.insert(json_string(type));
    if (type == "Dense") return;
    for (const JsonObject& inner : node.objects(type == "Stack" ? "children" : "branches")) {
      collect_unsupported(inner, types);
    }
  }

  Stack stack(const JsonObject& node) {
    return {layers(node, "children"), modes_of(node, "child_modes"), node.integer("alt_times")};
  }

  /// Throws unless each `Parallel` has the widths that its node says.
  void check_widths(const Model& model) const {
    auto node = parallels_.begin();
    for (const PlacedLayer& placed : model.layers()) {
      const auto* parallel = std::get_if<Parallel>(placed.layer);
      if (parallel == nullptr) continue;
      if (node->integer("in") != placed.inputs) {
        node->fail("\"in\" is ", node->integer("in"), " but the layer gets ", placed.inputs,
                   " inputs");
      }
      const std::int64_t parts =
          parallel->combine == Combine::concat ? std::ssize(parallel->branches) : 1;
      const std::int64_t stated = node->integer("out_feat");
      if (stated != 0 && (stated != placed.outputs / parts || placed.outputs % parts != 0)) {
        node->fail("\"out_feat\" is ", stated, ", which does not fit ", placed.outputs, " outputs");
      }
      ++node;
    }
  }

 private:
  using Read = Layer (*)(TreeReader&, const JsonObject&);

  template <auto Member>
  static Layer through(TreeReader& reader, const JsonObject& node) {
    return (reader.*Member)(node);
  }

  static const std::map<std::string, Read>& readers() {
    static const std::string own(kOwnTypePrefix);
    static const std::map<std::string, Read> all{
        {"Dense", through<&TreeReader::dense>},
        {"Stack", through<&TreeReader::stack>},
        {"Parallel", through<&TreeReader::parallel>},
        {"View",
         [](TreeReader& /*reader*/, const JsonObject& node) -> Layer {
           return View{Shape(node.integers("shape"))};
         }},
        {own + "BatchNorm", through<&TreeReader::batch_norm>},
        {own + "Scaling", through<&TreeReader::scaling>},
        {own + "Dropout", [](TreeReader& /*reader*/, const JsonObject& node) -> Layer {
           return Dropout{node.real("probability")};
         }}};
    return all;
  }

  std::vector<Layer> layers(const JsonObject& node, std::string_view key) {
    std::vector<Layer> all;
    for (const JsonObject& inner : node.objects(key)) {
      all.push_back(readers().at(inner.string("type"))(*this, inner));
    }
    return all;
  }

  Dense affine(const std::string& path, Activation activation) {
    const Parameter weights = source_.matrix(path);
    return {weights, source_.bias(path, weights.shape()[0]), activation};
  }

  Dense dense(const JsonObject& node) {
    return affine(path_of(node, "weight"), activation_of(node));
  }

  Parallel parallel(const JsonObject& node) {
    parallels_.push_back(node);
    Parallel result{.branches = layers(node, "branches"),
                    .combine = combine_of(node),
                    .sequence_length = node.integer("seq_len"),
                    .branch_modes = modes_of(node, "branch_modes"),
                    .alt_times = node.integer("alt_times")};
    if (const std::string gate = node.string("gate"); !gate.empty()) {
      result.gate = affine(gate, Activation::linear);
    }
    return result;
  }

  /// The node has a key for each parameter, by that one's name.
  template <class Kind>
  Kind with_arrays(const JsonObject& node, Kind layer) {
    visit_own_parameters("", layer, [&](const std::string& key, Parameter& parameter, Role) {
      parameter = source_.array(path_of(node, key));
    });
    return layer;
  }

  BatchNorm batch_norm(const JsonObject& node) {
    BatchNorm norm = BatchNorm(1).then(activation_of(node));
    norm.momentum = node.real("momentum");
    norm.epsilon = node.real("epsilon");
    return with_arrays(node, norm);
  }

  Scaling scaling(const JsonObject& node) { return with_arrays(node, Scaling{}); }

  ParameterSource& source_;
  /// Parents first.
  std::vector<JsonObject> parallels_;
};

}  // namespace

Model read_cameral(const JsonObject& cameral, ParameterSource& source) {
  const auto root = cameral.object("root");
  if (!root || root->string("type") != "Stack") cameral.fail("the \"root\" must be a Stack");
  std::set<std::string> unsupported;
  TreeReader::collect_unsupported(*root, unsupported);
  if (!unsupported.empty()) {
    cameral.fail(
        fmt::format("layers of type {} are not supported", fmt::join(unsupported, " and ")));
  }

  TreeReader reader(source);
  Model model{reader.stack(*root), TrainMode(cameral.string("train_mode"))};
  reader.check_widths(model);
  return model;
}

}  // namespace tenure::detail
