// The trainer's commands. Each throws on failure, and never leaves half a file.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include <tenure/io.hpp>

#include "tables.hpp"
#include "training/ranks.hpp"
#include "training/recipe.hpp"
#include "usage.hpp"

namespace trainer {

struct DataFlags {
  std::filesystem::path data;
  std::optional<std::filesystem::path> labels;
  TableFlags table;
};

struct TrainFlags {
  DataFlags source;
  std::optional<std::filesystem::path> validation_data;
  std::optional<std::filesystem::path> validation_labels;
  std::optional<std::filesystem::path> out;
  std::optional<std::filesystem::path> init;
  std::optional<std::filesystem::path> resume;
  std::optional<std::filesystem::path> plot;
  bool streams = false;
  AllReduceFlags all_reduce;
  bool force_backpropagation = false;
  Recipe recipe;
  /// The flags of the recipe that were on the command line.
  std::set<std::string> given;
  bool metrics = false;
  bool json = false;
};

struct EvalFlags {
  std::filesystem::path model;
  DataFlags source;
  std::optional<LossKind> loss;
  bool metrics = false;
  bool json = false;
};

struct PredictFlags {
  std::filesystem::path model;
  DataFlags source;
  std::vector<std::string> kept;
  bool probabilities = false;
  bool raw = false;
};

struct EncodeFlags {
  std::filesystem::path model;
  DataFlags source;
};

struct InspectFlags {
  std::filesystem::path model;
  bool json = false;
};

/// Where a plain model's standardisation is.
enum class ScalingPlace : std::uint8_t { folded, outside };

struct ConvertFlags {
  std::filesystem::path in;
  std::filesystem::path out;
  std::optional<std::filesystem::path> like;
  std::optional<ScalingPlace> scaling;
  bool plain = false;
  bool model_only = false;
};

void train(const TrainFlags& flags, tenure::Device device, const Ranks& ranks);
void eval(const EvalFlags& flags, tenure::Device device);
void predict(const PredictFlags& flags, tenure::Device device);
void encode(const EncodeFlags& flags);
void inspect(const InspectFlags& flags);
void convert(const ConvertFlags& flags);

}  // namespace trainer
