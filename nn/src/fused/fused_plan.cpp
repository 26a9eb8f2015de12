#include "fused_plan.hpp"

#include <algorithm>
#include <span>

#include <tenure/internal/model_walk.hpp>

#include "small.hpp"

namespace tenure::detail {
namespace {

Trainee trainee_of(const Mount& mount, const std::string& name) {
  const Mounted parameter = mount.weights.mounted(name);
  if (parameter.gradient) return mount.updater.value().trainee_of(name);
  return {.values = parameter.values.floats(),
          .narrow = static_cast<BFloat16*>(parameter.narrow.data)};
}

/// Nothing unless the model is a few dense layers in a row.
std::optional<FusedJob> chain_of(const Mount& mount) {
  constexpr std::int64_t kMaxWidth = 1 << 15;  // Keeps every index an int.
  FusedJob job;
  for (const PlacedLayer& placed : mount.model.layers()) {
    if (std::holds_alternative<Stack>(*placed.layer)) continue;
    const auto* dense = std::get_if<Dense>(placed.layer);
    if (dense == nullptr || job.depth == kMaxFusedLayers ||
        std::max(placed.inputs, placed.outputs) > kMaxWidth) {
      return std::nullopt;
    }
    const ChainLayer layer{
        static_cast<int>(placed.inputs), static_cast<int>(placed.outputs), dense->activation,
        trainee_of(mount, inside(placed.place, kWeight)),
        dense->bias ? trainee_of(mount, inside(placed.place, kBias)) : Trainee{}};
    const bool is_frozen = layer.weights.gradients == nullptr && layer.bias.gradients == nullptr;
    if (is_frozen && job.first_trained == job.depth) ++job.first_trained;
    job.layers[job.depth++] = layer;
  }
  return job;
}

ChainLoss loss_of(const Objective& objective, const FusedJob& job) {
  const auto rows = static_cast<double>(job.rows);
  if (const auto* entropy = std::get_if<CrossEntropy>(&objective)) {
    const auto smoothing = static_cast<float>(entropy->label_smoothing);
    return {LossKind::cross_entropy, static_cast<float>(1 / rows), 1 - smoothing,
            smoothing / static_cast<float>(job.last().outputs)};
  }
  return {std::holds_alternative<Mse>(objective) ? LossKind::squared_error
                                                 : LossKind::binary_cross_entropy,
          static_cast<float>(1 / (rows * job.last().outputs))};
}

Venue without_graphs(Venue venue) {
  venue.use_graphs = false;
  venue.side.reset();
  return venue;
}

}  // namespace

bool suits_small_step(const FusedJob& job) {
  // Beyond these, the work is no longer small beside the launches, and tensor cores do it better.
  constexpr std::int64_t kMaxRows = 512;
  constexpr std::int64_t kMaxProducts = 1 << 26;
  constexpr int kMaxLastWeights = 1 << 15;
  std::int64_t weights = 0;
  for (const ChainLayer& layer : std::span(job.layers, job.depth)) {
    weights += std::int64_t{layer.inputs} * layer.outputs;
  }
  // Few rows still fill whole tiles, and leave as much to update.
  const std::int64_t rows = std::max<std::int64_t>(job.rows, 64);
  return rows <= kMaxRows && rows * weights <= kMaxProducts &&
         job.last().outputs <= SmallScratch::kMaxOutputs &&
         job.last().inputs * job.last().outputs <= kMaxLastWeights;
}

std::optional<FusedChoice> choose_fused(const Mount& mount, std::int64_t rows, bool trains) {
  auto job = mount.gpu.multiprocessors > 0 && rows > 0 ? chain_of(mount) : std::nullopt;
  if (!job) return std::nullopt;
  job->rows = rows;
  if (mount.options.precision == Precision::bf16) {
    if (const auto layout = lay_out_narrow(*job, trains, mount.gpu))
      return FusedChoice{Path::narrow, *job, *layout};
  }
  if (trains && suits_small_step(*job)) return FusedChoice{Path::small, *job};
  return std::nullopt;
}

FusedPlan::FusedPlan(Mount& mount, const FusedChoice& choice, bool trains, bool counts)
    : job_(choice.job), program_(without_graphs(mount.venue)) {
  if (trains) {
    job_.loss = loss_of(mount.objective, job_);
    job_.mean_loss = program_.allocate<float>({1}).get();
    job_.updates = !mount.options.max_gradient_norm && !program_.has_ranks();
    Updater& updater = mount.updater.value();
    const BatchLoss loss{job_.mean_loss, counts ? job_.rows : 0};
    if (job_.updates) {
      job_.decide = updater.lend_all_to(program_, loss);
      add_step(mount, choice);
    } else {
      job_.decide.state = updater.lend_to(program_);
      updater.add_step(program_, loss, [&] { add_step(mount, choice); });
    }
  } else if constexpr (kHasCuda) {
    mount.weights.lend_to(program_, Access::read);
    program_.add(Lane::main, [this, layout = choice.layout](const Stream& stream) {
      launch_narrow_forward(job_, layout, stream);
    });
  }
}

void FusedPlan::add_step([[maybe_unused]] Mount& mount,
                         [[maybe_unused]] const FusedChoice& choice) {
  if constexpr (kHasCuda) {
    if (choice.path == Path::narrow) {
      const NarrowLayout& layout = choice.layout;
      const NarrowScratch scratch{
          program_.allocate<float>({layout.blocks, layout.partial_size}).get(),
          program_.allocate<double>({layout.blocks}).get()};
      program_.add(Lane::main, [this, layout, scratch](const Stream& stream) {
        launch_narrow_step(job_, layout, scratch, stream);
      });
      return;
    }

    // One allocation, since each costs the host a little at every step.
    std::int64_t width = 0;
    for (const ChainLayer& layer : std::span(job_.layers, job_.depth)) {
      width += pitch_for(layer.inputs) + pitch_for(layer.outputs);
    }
    float* next = program_.allocate<float>({job_.rows, width}).get();
    const auto take = [&](int columns) {
      return std::exchange(next, next + (job_.rows * pitch_for(columns)));
    };
    SmallScratch scratch{.losses = program_.allocate<double>({job_.rows}).get()};
    for (int index = 0; index < job_.depth; ++index) {
      scratch.inputs[index] = take(job_.layers[index].inputs);
      scratch.slopes[index] = take(job_.layers[index].outputs);
    }
    program_.add(Lane::main, [this, scratch, gpu = mount.gpu](const Stream& stream) {
      launch_small_step(job_, scratch, gpu, stream);
    });
  }
}

void FusedPlan::run(const BatchSource& source, const Walk& outputs) {
  job_.source = source;
  job_.outputs = outputs;
  program_.run();
}

}  // namespace tenure::detail
