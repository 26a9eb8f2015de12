#include <algorithm>

#include "commands.hpp"
#include "output/print_json.hpp"
#include "tables.hpp"

namespace trainer {
namespace {

using namespace tenure;

/// The double with the float's shortest digits: 0.1, not 0.10000000149.
double as_written(float number) { return parse_number<double>(fmt::to_string(number)).value(); }

Json details_of(const PlacedLayer& placed) {
  const Layer& layer = *placed.layer;
  Json details = Json::object();
  for (const LayerSetting& setting : settings_of(layer)) {
    const auto* real = std::get_if<float>(&setting.value);
    details[setting.name] =
        real != nullptr ? Json(as_written(*real))
                        : std::visit([](const auto& value) { return Json(value); }, setting.value);
  }
  for (const char* shown_already : {"inputs", "outputs"}) details.erase(shown_already);
  if (const auto* dense = std::get_if<Dense>(&layer)) {
    details["bias"] = dense->bias.has_value();
    details["dtype"] = name_of(dense->weights.storage());
  }
  if (const auto* parallel = std::get_if<Parallel>(&layer))
    details["branches"] = parallel->branches.size();
  if (const std::int64_t count = trainable_count(layer); count > 0) details["parameters"] = count;
  return details;
}

Json json_of(const PlacedLayer& placed) {
  Json layer{{"name", placed.place},
             {"type", kind_of(*placed.layer)},
             {"inputs", placed.inputs},
             {"outputs", placed.outputs}};
  layer.update(details_of(placed));
  return layer;
}

Json json_of(const Checkpoint& checkpoint) {
  return {{"epochs", checkpoint.position.epoch},
          {"batches", checkpoint.position.batch},
          {"steps", checkpoint.progress.steps},
          {"settings", checkpoint.settings}};
}

void print_columns(const Encoding& encoding) {
  const Column& target = encoding.target.value();
  fmt::print("inputs: {}\ntarget: {}{}\n", Json(encoding.input_names()).dump(),
             Json(target.name).dump(),
             target.is_number() ? "" : ", one of " + Json(target.labels).dump());
}

void print_table(const std::vector<PlacedLayer>& layers) {
  std::size_t width = std::string_view("layer").size();
  std::size_t kind_width = 10;
  for (const PlacedLayer& placed : layers) {
    width = std::max(width, placed.place.size());
    kind_width = std::max(kind_width, kind_of(*placed.layer).size());
  }
  constexpr const char* kLine = "{:<{}}  {:<{}}{:>8}{:>9}{}\n";
  fmt::print(kLine, "layer", width, "type", kind_width, "inputs", "outputs", "");
  for (const PlacedLayer& placed : layers) {
    const Json details = details_of(placed);
    std::string words;
    for (const auto& [key, value] : details.items()) {
      words += fmt::format("{} {} {}", words.empty() ? " " : ",", key,
                           value.is_string() ? value.get<std::string>() : value.dump());
    }
    fmt::print(kLine, placed.place, width, kind_of(*placed.layer), kind_width, placed.inputs,
               placed.outputs, words);
  }
}

}  // namespace

void inspect(const InspectFlags& flags) {
  const auto checkpoint =
      is_checkpoint(flags.model) ? std::optional(load_checkpoint(flags.model)) : std::nullopt;
  const Model model = checkpoint ? checkpoint->model : load_model(flags.model);
  const auto encoding = Encoding::of(model, flags.model);
  std::vector<PlacedLayer> layers = model.layers();
  std::erase_if(layers, [](const PlacedLayer& placed) {
    return std::holds_alternative<Stack>(*placed.layer);
  });
  std::int64_t parameters = 0;
  for (const PlacedLayer& placed : layers) {
    parameters += details_of(placed).value("parameters", std::int64_t{0});
  }

  if (flags.json) {
    Json all{{"inputs", model.inputs()},
             {"outputs", model.outputs()},
             {"parameters", parameters},
             {"train_mode", model.train_mode.name()},
             {"metadata", model.metadata}};
    for (const PlacedLayer& placed : layers) all["layers"].push_back(json_of(placed));
    if (encoding) all["input_names"] = encoding->input_names();
    if (checkpoint) all["checkpoint"] = json_of(*checkpoint);
    print_json(all);
    return;
  }

  fmt::print("{} inputs, {} outputs, {} parameters, train mode {}\n", model.inputs(),
             model.outputs(), parameters, model.train_mode.name());
  // Quoted, so that a file cannot send control codes to the terminal.
  Json metadata(model.metadata);
  metadata.erase(Encoding::kKey);
  if (!metadata.empty()) fmt::print("metadata: {}\n", metadata.dump());
  if (encoding) print_columns(*encoding);
  if (checkpoint) fmt::print("checkpoint: {}\n", json_of(*checkpoint).dump());
  print_table(layers);
}

}  // namespace trainer
