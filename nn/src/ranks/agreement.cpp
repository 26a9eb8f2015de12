#include "agreement.hpp"

#include <bit>
#include <functional>
#include <string_view>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/random.hpp>

namespace tenure::detail {
namespace {

std::uint64_t fingerprint_of(const DeviceModel& device_model) {
  std::uint64_t print = device_model.options.seed;
  const auto add = [&print](std::uint64_t part) { print = scramble(print + scramble(part)); };
  const auto add_reals = [&add](std::initializer_list<double> reals) {
    for (const double real : reals) add(std::bit_cast<std::uint64_t>(real));
  };
  for (const Optimizer& optimizer : device_model.updater.value().optimizers()) {
    const Rule rule = rule_of(optimizer);
    const StepHyperparameters hyper = hyperparameters_of(optimizer);
    add((2 * optimizer.index()) + (rule.nesterov ? 1 : 0));
    add_reals({learning_rate_of(optimizer), rule.coupled_decay, rule.momentum, rule.square_keep,
               rule.epsilon, hyper.beta1, hyper.beta2, hyper.decoupled_decay});
  }
  const auto* entropy = std::get_if<CrossEntropy>(&device_model.objective);
  add(device_model.objective.index());
  add(static_cast<std::uint64_t>(device_model.options.precision));
  walk_layers(device_model.model.root, [&](const std::string& /*place*/, const auto& layer) {
    if constexpr (requires { layer.activation; }) add(static_cast<std::uint64_t>(layer.activation));
    if constexpr (requires { layer.combine; }) add(static_cast<std::uint64_t>(layer.combine));
    if constexpr (requires { layer.probability; }) add_reals({layer.probability});
    if constexpr (requires { layer.momentum; }) add_reals({layer.momentum, layer.epsilon});
  });
  add_reals({entropy != nullptr ? entropy->label_smoothing : 0,
             device_model.options.max_gradient_norm.value_or(0)});
  add(device_model.weights.layout().trained_size());
  for (const auto& [name, parameter] : device_model.weights.uploaded()) {
    const std::vector<float> values = parameter.to_floats();
    add(device_model.weights.layout().slots.at(name).offset);
    add(std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}));
  }
  return print;
}

}  // namespace

void require_ranks_agree(const DeviceModel& device_model) {
  const ExecutionContext& context = device_model.context;
  const int ranks = context.communicator->size();
  const int rank = context.communicator->rank();
  if (rank < 0 || rank >= ranks) fail("Session", "the communicator has rank ", rank, " of ", ranks);

  // Each rank fills one place, with as many bits as a double holds.
  std::vector<double> prints(ranks);
  prints[rank] = static_cast<double>(fingerprint_of(device_model) >> 12);
  auto all = Tensor<double>::from_values(context.pool, {ranks}, prints, context.stream);
  context.communicator->sum(all.view(), context.stream);
  prints = all.read_to_vec();
  for (int other = 1; other < ranks; ++other) {
    if (prints[other] == prints.front()) continue;
    fail("Session", "rank ", other, " differs from rank 0 in its weights, layers or options");
  }
}

}  // namespace tenure::detail
