#include "general_plan.hpp"

#include <tenure/internal/real.hpp>
#include <tenure/tensor/operations.hpp>

#include "last_layer_loss.hpp"
#include "layers/stack.hpp"
#include "narrow/launches.hpp"

namespace tenure::detail {

GeneralPlan::GeneralPlan(DeviceModel& device_model, const PlanKey& key,
                         std::shared_ptr<PlanFamily> family, Path layers)
    : Plan(device_model, key, std::move(family)),
      program_(device_model.context, forward_memory()),
      fuses_last_layer_(layers == Path::general && fuses_last_layer(device_model, key)) {
  add_forward(layers);
  if (key.purpose != Purpose::evaluate && key.purpose != Purpose::step) return;
  staged_.allocate_targets(program_, device_model, key, trace_.outputs.matrix.rows,
                           key.has_labels && device_model.objective_traits.is_softmax);
  loss_ = program_.allocate<float>({1});
  if (fuses_last_layer_) {
    add_training_with_last_layer();
  } else if (trains()) {
    add_training();
  } else {
    add_evaluation();
  }
}

void GeneralPlan::add_forward(Path layers) {
  using Root = LayerDefinition<Stack>;
  const Stack& root = device_model().model.root;
  staged_.inputs =
      program_.allocate_matrix({key().shard.rows, key().features},
                               Root::input_type(root, {DType::float32, program_.operand_type()}));
  if (key().purpose != Purpose::step) device_model().weights.declare_in(program_, Access::read);
  if (trains()) state_ = device_model().updater.value().declare_in(program_);
  if (layers == Path::narrow) {
    trace_ = record_narrow(program_, device_model(), key().shard, staged_.inputs, state_);
    return;
  }
  Recorder recorder{.program = program_,
                    .weights = device_model().weights,
                    .input_check = device_model().input_check,
                    .shard = key().shard,
                    .state = state_,
                    .has_backward = trains() || key().purpose == Purpose::input_gradient,
                    .may_hide_nan = key().purpose == Purpose::step};
  if (trains() && device_model().has_dropout)
    recorder.key = add_random_key(program_, state_, key().shard);
  if (!fuses_last_layer_) {
    trace_ = Root::record(root, recorder, {.inputs = {staged_.inputs}});
    return;
  }
  Stack before_last = root;
  before_last.children.back() = Identity{};
  trace_ = Root::record(before_last, recorder,
                        {.inputs = {staged_.inputs}, .output_type = program_.operand_type()});
}

void GeneralPlan::add_loss_of_outputs(const Matrix& gradient) {
  const Matrix& outputs = trace_.outputs.matrix;
  add_loss(device_model().objective,
           {.program = program_,
            .workspace = device_model().workspace,
            .outputs = outputs,
            .targets = staged_.targets,
            .class_weights = device_model().class_weights,
            .gradient = gradient,
            .mean = loss_.value(),
            .counts = key().shard.counts,
            .bad_input = state_ != nullptr ? &state_->bad_input : nullptr});
}

void GeneralPlan::add_evaluation() {
  add_loss_of_outputs({});
  const auto& hits = hits_.emplace(program_.allocate<std::uint8_t>({staged_.targets.count}));
  program_.add_kernel(ScoreKernel{trace_.outputs.matrix, device_model().objective_traits.threshold,
                                  staged_.targets, hits.get()});
}

void GeneralPlan::add_training() {
  DeviceModel& model = device_model();
  const Matrix& outputs = trace_.outputs.matrix;
  const Matrix gradient = program_.allocate_matrix(outputs.grid());
  const auto fused = fused_loss(model.objective, outputs.rows, outputs.columns);
  // An element-wise loss joins the last layer's chain, and is summed after the backward pass.
  std::optional<TensorView<float>> terms;
  if (fused && !model.objective_traits.is_softmax && !key().has_weights) {
    terms = program_.allocate<float>({outputs.rows * outputs.chunks().columns});
    program_.add_stage(outputs, Chain::Loss{*fused, staged_.targets.rows, terms->get(), gradient});
  } else {
    add_loss_of_outputs(gradient);
  }
  const std::int64_t rows = key().shard.counts ? gradient.rows : 0;
  model.updater.value().add_step(program_, {loss_.value().get(), rows, terms.has_value()}, [&] {
    trace_.backward({.program = program_, .weight = static_cast<double>(rows)}, gradient);
    if (terms) add_sum_of_terms(program_, *terms, model.workspace, loss_.value());
  });
}

void GeneralPlan::add_training_with_last_layer() {
  const std::int64_t rows = key().shard.counts ? trace_.outputs.matrix.rows : 0;
  device_model().updater.value().add_step(program_, {loss_.value().get(), rows, true}, [&] {
    const Matrix gradient = add_last_layer_loss(program_, device_model(), trace_.outputs,
                                                staged_.target_view.value(), loss_.value());
    if (gradient)
      trace_.backward({.program = program_, .weight = static_cast<double>(rows)}, gradient);
  });
}

GeneralPlan::Backward& GeneralPlan::backward_for(bool reaches_inputs, bool accumulates) {
  const std::pair kind{reaches_inputs, accumulates};
  if (const auto known = backwards_.find(kind); known != backwards_.end()) return known->second;

  Program program(device_model().context, backward_memory());
  program.reads_memory_of(program_);
  if (trains()) device_model().updater.value().begin_split_backward(program, accumulates);
  const Matrix gradient = program.allocate_matrix(trace_.outputs.matrix.grid());
  const Matrix earliest = trace_.backward({program, reaches_inputs, accumulates}, gradient);
  program.join();
  return backwards_.emplace(kind, Backward{std::move(program), {gradient}, earliest}).first->second;
}

void GeneralPlan::run(const BatchRows& rows) {
  program_.prepare();
  staged_.take(rows, program_, device_model(), trains());
  program_.run();
}

void GeneralPlan::forward(const BatchRows& rows, const TensorOut& outputs) {
  run(rows);
  cast(this->outputs(), outputs, stream());
}

void GeneralPlan::backward(const TensorIn& gradient, const BackwardOptions& options) {
  auto& [program, staged, input_gradient] =
      backward_for(options.input_gradient.has_value(), options.mode == GradientMode::accumulate);
  program.prepare();
  staged.take({gradient, {0, staged.inputs.rows, staged.inputs.rows}}, program, device_model(),
              trains());
  program.run();
  if (options.input_gradient)
    cast(program.view_of(input_gradient), *options.input_gradient, stream());
}

void GeneralPlan::input_gradient(const BatchRows& rows, const TensorIn& gradient,
                                 const TensorOut& result) {
  run(rows);
  backward(gradient, {.input_gradient = result});
}

void GeneralPlan::add_score_to(BatchScore& score) const {
  const std::vector<std::uint8_t> hits = hits_.value().read_to_vec();
  const std::vector<float> weights =
      staged_.targets.weights
          ? TensorView<const float>::checked(program_.view_of(staged_.targets.weights))
                .read_to_vec()
          : std::vector<float>();
  double loss_weight = 0;
  for (std::size_t row = 0; row < hits.size(); ++row) {
    const double weight = weights.empty() ? 1 : weights[2 * row];
    score.correct_sum += hits[row] * weight;
    score.row_weight += weight;
    loss_weight += weights.empty() ? 1 : weights[(2 * row) + 1];
  }
  score.loss_sum += weighted<double>(loss_weight, loss_.value().read_to_vec().front());
  score.loss_weight += loss_weight;
}

}  // namespace tenure::detail
