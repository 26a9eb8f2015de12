#include "recipe.hpp"

#include <limits>
#include <sstream>

#include <fmt/ranges.h>

#include "usage.hpp"

namespace trainer {
namespace {

using namespace tenure;
using Kind = Setting::Kind;

constexpr Range<std::int64_t> kCount{1, std::numeric_limits<std::int32_t>::max(),
                                     "a whole number from 1 to 2^31 - 1"};
constexpr Range<double> kAmount{0, std::numeric_limits<float>::max(), "a finite number from 0"};
template <class T>
constexpr Range<T> kFraction{0, 1 - std::numeric_limits<T>::epsilon(), "from 0 to below 1"};

struct Switch : Choice<bool> {
  Switch() : Choice{{{"false", false}, {"true", true}}} {}
  static std::string type_name() { return ""; }
};

struct Widths {
  static std::vector<std::int64_t> parse(const std::string& flag, const std::string& list) {
    std::vector<std::int64_t> widths;
    if (list.empty() || list == "none") return widths;
    std::istringstream items(list + ",");
    for (std::string width; std::getline(items >> std::ws, width, ',');) {
      widths.push_back(kCount.parse(flag, width));
    }
    return widths;
  }
  static std::string show(const std::vector<std::int64_t>& widths) {
    return widths.empty() ? "none" : fmt::to_string(fmt::join(widths, ","));
  }
  static std::string type_name() { return "N,..."; }
};

struct WeightsText {
  static std::string parse(const std::string& /*flag*/, const std::string& text) { return text; }
  static std::string show(const std::string& text) { return text; }
  static std::string type_name() { return "balanced|LABEL=X,..."; }
};

Choice<Activation> activations() {
  Choice<Activation> choice;
  for (const Activation activation : kActivations) {
    choice.values.emplace(name_of(activation), activation);
  }
  return choice;
}

template <class Value, class Reader>
Setting setting(const std::string& flag, Value Recipe::* member, const Reader& reader,
                const char* help, Kind kind = Kind::fixed) {
  return {
      flag,
      kind,
      help,
      reader.type_name(),
      [=](Recipe& recipe, const std::string& text) { recipe.*member = reader.parse(flag, text); },
      [=](const Recipe& recipe) {
        const Value& value = recipe.*member;
        if constexpr (requires { value.has_value(); }) {
          return value ? reader.show(*value) : "";
        } else {
          return reader.show(value);
        }
      }};
}

std::string stored_key(const Setting& setting) { return setting.flag.substr(2); }

}  // namespace

const std::vector<Setting>& settings() {
  using enum OptimizerKind;
  const Choice<OptimizerKind> optimizers{
      {{"sgd", sgd}, {"adagrad", adagrad}, {"rmsprop", rmsprop}, {"adam", adam}, {"adamw", adamw}}};
  const Choice<Precision> precisions{
      {{"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}}};
  static const std::vector all{
      setting("--hidden", &Recipe::hidden, Widths(), "The hidden layers' widths, or none",
              Kind::architecture),
      setting("--activation", &Recipe::activation, activations(),
              "The hidden layers' activation function", Kind::architecture),
      setting("--batch-norm", &Recipe::batch_norm, Switch(),
              "Add batch normalisation before each hidden activation", Kind::architecture),
      setting("--dropout", &Recipe::dropout, kFraction<float>,
              "The probability of zeroing a hidden layer's output in training", Kind::architecture),
      setting("--freeze-biases", &Recipe::freeze_biases, Switch(), "Do not train the biases"),
      setting("--loss", &Recipe::loss, loss_choice(),
              "The loss to minimise; by default cross_entropy for classes and mse for floats"),
      setting("--label-smoothing", &Recipe::label_smoothing, Range<float>{0, 1, "from 0 to 1"},
              "The label smoothing of cross_entropy, from 0 to 1"),
      setting(
          "--class-weights", &Recipe::class_weights, WeightsText(),
          "The weight of each class's rows in the loss; balanced makes the classes count alike"),
      setting("--optimizer", &Recipe::optimizer, optimizers,
              "The optimizer, which follows PyTorch's formulas"),
      setting("--lr", &Recipe::learning_rate, kAmount, "The learning rate", Kind::changeable),
      setting("--momentum", &Recipe::momentum, kFraction<double>, "The momentum of sgd or rmsprop"),
      setting("--nesterov", &Recipe::nesterov, Switch(),
              "Use Nesterov momentum, for sgd with a --momentum"),
      setting("--weight-decay", &Recipe::weight_decay, kAmount,
              "The weight decay; by default 0, or 0.01 for adamw"),
      setting(
          "--clip-norm", &Recipe::clip_norm,
          Range<double>{std::numeric_limits<float>::min(), kAmount.most, "a finite number above 0"},
          "Clip the norm of all gradients together to this value"),
      setting("--epochs", &Recipe::epochs, kCount,
              "The total passes over the data; for a table, the default depends on its size",
              Kind::changeable),
      setting("--patience", &Recipe::patience,
              Range<std::int64_t>{0, kCount.most, "a whole number from 0"},
              "Stop after N epochs with no better validation loss, and keep the best epoch",
              Kind::changeable),
      setting("--batch-size", &Recipe::batch_size, kCount, "The number of rows in each step"),
      setting("--validation", &Recipe::validation, kFraction<double>,
              "The share of the rows to hold out for validation; 0.1 by default for a table"),
      setting("--no-shuffle", &Recipe::no_shuffle, Switch(),
              "Train on the rows in order, without shuffling"),
      setting("--seed", &Recipe::seed,
              Range<std::uint64_t>{0, std::numeric_limits<std::uint64_t>::max(),
                                   "a whole number from 0"},
              "The seed of the initial weights, the shuffling and dropout"),
      setting("--precision", &Recipe::precision, precisions,
              "The precision of matrix multiplication", Kind::changeable)};
  return all;
}

Optimizer Recipe::make_optimizer() const {
  using enum OptimizerKind;
  if (momentum != 0 && optimizer != sgd && optimizer != rmsprop) {
    throw UsageError("--momentum is for --optimizer sgd or rmsprop");
  }
  if (nesterov && (optimizer != sgd || momentum == 0)) {
    throw UsageError("--nesterov is for --optimizer sgd with a --momentum");
  }
  const std::map<OptimizerKind, Optimizer> rules{
      {sgd, Sgd{.momentum = momentum, .nesterov = nesterov}},
      {adagrad, Adagrad{}},
      {rmsprop, RmsProp{.momentum = momentum}},
      {adam, Adam{}},
      {adamw, AdamW{}}};
  const auto completed = [this](auto rule) -> Optimizer {
    rule.learning_rate = learning_rate;
    rule.weight_decay = weight_decay.value_or(rule.weight_decay);
    return rule;
  };
  return std::visit(completed, rules.at(optimizer));
}

SessionOptions Recipe::session_options() const {
  if (label_smoothing != 0 && loss != LossKind::cross_entropy) {
    throw UsageError(
        fmt::format("--label-smoothing is for cross_entropy, not {}", name_of(loss.value())));
  }
  return {.objective = objective_of(loss.value(), label_smoothing),
          .optimizer = make_optimizer(),
          .max_gradient_norm = clip_norm,
          .precision = precision,
          .freeze_biases = freeze_biases,
          .seed = seed};
}

StoredSettings to_stored(const Recipe& recipe, bool with_architecture) {
  StoredSettings stored;
  for (const Setting& setting : settings()) {
    const std::string text = setting.show(recipe);
    if (text.empty() || (setting.kind == Kind::architecture && !with_architecture)) continue;
    stored[stored_key(setting)] = text;
  }
  return stored;
}

Recipe from_stored(const StoredSettings& stored) {
  Recipe recipe;
  for (const Setting& setting : settings()) {
    const auto found = stored.find(stored_key(setting));
    if (found != stored.end()) setting.parse(recipe, found->second);
  }
  return recipe;
}

StoredSettings amended(StoredSettings stored, const Recipe& asked,
                       const std::set<std::string>& given) {
  for (const Setting& setting : settings()) {
    const auto found = stored.find(stored_key(setting));
    const std::string before = found == stored.end() ? "" : found->second;
    const std::string now = setting.show(asked);
    if (!given.contains(setting.flag) || now == before) continue;
    if (setting.kind != Kind::changeable) {
      throw UsageError(fmt::format(
          "{} is {} in the checkpoint, and a resumed run cannot change it; --init starts a new run "
          "from its weights",
          setting.flag, before.empty() ? "not set" : before));
    }
    stored[stored_key(setting)] = now;
  }
  return stored;
}

}  // namespace trainer
