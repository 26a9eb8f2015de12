#include "commands.hpp"
#include "print_json.hpp"

namespace trainer {
namespace {

using namespace tenure;

struct Entry {
  std::string place;
  const Dense* dense;

  [[nodiscard]] std::int64_t inputs() const { return dense->weights.shape()[1]; }
  [[nodiscard]] std::int64_t outputs() const { return dense->weights.shape()[0]; }
  [[nodiscard]] std::int64_t parameters() const {
    return outputs() * (inputs() + (dense->bias ? 1 : 0));
  }
};

void list_layers(const Stack& stack, const std::string& prefix, std::vector<Entry>& entries) {
  for (std::size_t index = 0; index < stack.children.size(); ++index) {
    const std::string place = prefix + std::to_string(index);
    if (const auto* dense = std::get_if<Dense>(&stack.children[index])) {
      entries.push_back({place, dense});
    } else {
      list_layers(std::get<Stack>(stack.children[index]), place + ".", entries);
    }
  }
}

Json json_of(const Entry& entry) {
  return {{"name", entry.place},
          {"type", "Dense"},
          {"inputs", entry.inputs()},
          {"outputs", entry.outputs()},
          {"activation", name_of(entry.dense->activation)},
          {"bias", entry.dense->bias.has_value()},
          {"dtype", name_of(entry.dense->weights.storage())},
          {"parameters", entry.parameters()}};
}

}  // namespace

void inspect(const InspectFlags& flags) {
  const Model model = load_entity(flags.model);
  std::vector<Entry> entries;
  list_layers(model.root, "", entries);
  std::int64_t parameters = 0;
  for (const Entry& entry : entries) parameters += entry.parameters();

  if (flags.json) {
    Json layers = Json::array();
    for (const Entry& entry : entries) layers.push_back(json_of(entry));
    print_json({{"inputs", model.inputs()},
                {"outputs", model.outputs()},
                {"parameters", parameters},
                {"train_mode", model.train_mode.name()},
                {"metadata", model.metadata},
                {"layers", layers}});
    return;
  }

  fmt::print("{} inputs, {} outputs, {} parameters, train mode {}\n", model.inputs(),
             model.outputs(), parameters, model.train_mode.name());
  // Quoted, so that a file cannot send control codes to the terminal.
  if (!model.metadata.empty()) fmt::print("metadata: {}\n", Json(model.metadata).dump());
  constexpr const char* kLine = "{:<8}{:<7}{:>8}{:>9}  {:<12}{:<6}{}\n";
  fmt::print(kLine, "layer", "type", "inputs", "outputs", "activation", "bias", "dtype");
  for (const Entry& entry : entries) {
    fmt::print(kLine, entry.place + " ", "Dense", entry.inputs(), entry.outputs(),
               name_of(entry.dense->activation), entry.dense->bias ? "yes" : "no",
               name_of(entry.dense->weights.storage()));
  }
}

}  // namespace trainer
