#include "launches.hpp"

#include <algorithm>

#include "runtime/device_model.hpp"
#include "runtime/partial_sums.hpp"
#include "stored_gradient.hpp"
#include "tables/grid_gradient.hpp"

namespace tenure::detail {
namespace {

/// Adds the GEMMs for the weight gradients that the kernel had no room to sum. Returns the memory
/// for their operands.
void* add_stored_gradients(Program& program, const DeviceModel& device_model,
                           const NarrowLayout& layout, const NarrowPass& pass) {
  if (layout.stored_columns == 0) return nullptr;
  const std::int64_t rows = pass.shard.rows;
  const TensorView<BFloat16> stored = program.allocate<BFloat16>({layout.stored_columns, rows});
  // The first layer's were written last, and may still be in L2.
  for (const DensePlaces& dense : layout.denses) {
    if (dense.stored_columns == kNowhere) continue;
    const std::int64_t inputs = padded_width(dense.inputs);
    const std::int64_t outputs = padded_width(dense.outputs);
    const BFloat16* first = stored.get() + (dense.stored_columns * rows);
    const Matrix product = program.allocate_matrix({outputs, inputs});
    program.add_gemm(product, {.k = rows,
                               .a = {first + (inputs * rows), outputs, true},
                               .b = {first, inputs},
                               .batch_side = BatchSide::k});
    const Matrix gradient{device_model.weights.gradients().get() + dense.weights_offset,
                          dense.outputs, dense.inputs, pitch_for(dense.inputs)};
    program.add_kernel(StoredGradientKernel{product, gradient, pass.accumulates});
  }
  return stored.get();
}

void add_table_gradients(Program& program, const DeviceModel& device_model,
                         const KernelNeeds& needs, const NarrowPass& pass,
                         NarrowArguments& arguments) {
  if (needs.grid_inputs == 0) return;
  const std::int64_t rows = pass.shard.rows;
  const Matrix inputs = program.allocate_matrix({needs.grid_inputs, rows});
  const Matrix gradients = program.allocate_matrix({needs.grid_outputs, rows}, DType::bfloat16);
  arguments.grid_inputs = global_rows_of(inputs);
  arguments.grid_gradients = global_rows_of(gradients);
  for (const KernelNeeds::Table& table : needs.tables) {
    if (!table.has_gradient) continue;
    const EncoderShape& shape = table.levels.shape;
    add_grid_gradient(program,
                      {table.levels,
                       rows,
                       {inputs.some_rows(table.first_input, shape.inputs()), true},
                       {gradients.some_rows(table.first_output, shape.outputs()), true},
                       device_model.weights.gradients().get() + table.offset,
                       pass.accumulates},
                      pass.updates_tables ? &device_model.updater.value() : nullptr);
  }
}

void list_parts(PartialSums& sums, const NarrowSource& source, float* gradients) {
  static_assert(PartialSums::kMaxParts >= 2 * NarrowKernels::kMaxLayers);
  const auto add = [&](int partial_offset, int offset, int rows, int columns) {
    const auto pitch = static_cast<int>(pitch_for(columns));
    sums.parts[sums.part_count++] = {gradients + offset, partial_offset, rows * pitch, columns,
                                     pitch};
  };
  for (std::size_t index = 0; index < source.layout.sums.size(); ++index) {
    const SumPlaces& sum = source.layout.sums[index];
    add(sum.partial_offset, source.needs.sums[index].offset, 1, sum.width);
  }
  for (const DensePlaces& dense : source.layout.denses) {
    if (dense.partial_offset != kNowhere)
      add(dense.partial_offset, dense.weights_offset, dense.outputs, dense.inputs);
  }
}

void add_partial_sums(Program& program, const DeviceModel& device_model, const NarrowSource& source,
                      const NarrowPass& pass, int blocks, NarrowArguments& arguments) {
  PartialSums sums{.partial_size = source.layout.block.partial_size,
                   .blocks = blocks,
                   .accumulates = pass.accumulates,
                   .mean_loss = pass.mean_loss,
                   .finalize = pass.finalize};
  list_parts(sums, source, device_model.weights.gradients().get());
  sums.partials = arguments.partials = program.allocate<float>({blocks, sums.partial_size}).get();
  if (pass.variant.job == NarrowJob::step) {
    sums.loss_count = blocks * source.layout.threads() / kWarpSize;
    sums.losses = arguments.losses = program.allocate<double>({sums.loss_count}).get();
  }
  if constexpr (kHasCuda) {
    program.add(StreamId::main,
                [sums](const Stream& stream) { launch_partial_sums(sums, stream); });
  }
}

}  // namespace

std::shared_ptr<NarrowArguments> add_narrow_pass(Program& program, DeviceModel& device_model,
                                                 const NarrowPass& pass) {
  const NarrowKernel& kernel = device_model.narrow.find_or_compile(pass.variant);
  const NarrowLayout& layout = kernel.source.layout;
  const Shard& shard = pass.shard;
  const DeviceParameter all = device_model.weights.find(Segment{0, 1});
  auto arguments = std::make_shared<NarrowArguments>(
      NarrowArguments{.rows = shard.rows,
                      .order = RowOrder({0, shard.rows, shard.rows}),
                      .values = all.values.floats(),
                      .bf16_values = all.bf16.data,
                      .bad_input = pass.state != nullptr ? &pass.state->bad_input : nullptr,
                      .random_key = pass.random_key,
                      .first_row = shard.first,
                      .all_rows = shard.total});
  if (kernel.source.has_dropout && pass.random_key == nullptr)
    arguments->random_key = add_random_key(program, pass.state, shard);

  const auto blocks = static_cast<int>(std::min<std::int64_t>(
      divide_up<std::int64_t>(shard.rows, std::int64_t{layout.block.groups} * kGroupRows),
      std::int64_t{layout.blocks_per_multiprocessor} * device_model.gpu.multiprocessors));
  if constexpr (kHasCuda) {
    program.add(StreamId::main, [compiled = kernel.compiled, blocks, threads = layout.threads(),
                                 arguments](const Stream& stream) {
      compiled.launch(blocks, threads, arguments.get(), stream);
    });
  }
  if (pass.variant.job == NarrowJob::forward || !pass.variant.trains) return arguments;
  arguments->stored = add_stored_gradients(program, device_model, layout, pass);
  add_partial_sums(program, device_model, kernel.source, pass, blocks, *arguments);
  add_table_gradients(program, device_model, kernel.source.needs, pass, *arguments);
  return arguments;
}

Trace record_narrow(Program& program, DeviceModel& device_model, const Shard& shard,
                    const Matrix& inputs, StepState* state) {
  NarrowPass pass{{NarrowJob::forward, inputs.type, state != nullptr}, shard, state};
  const Matrix outputs = program.allocate_matrix({shard.rows, device_model.outputs});
  const auto forward = add_narrow_pass(program, device_model, pass);
  forward->inputs = global_rows_of(inputs);
  forward->outputs = global_rows_of(outputs);

  pass.variant.job = NarrowJob::backward;
  pass.random_key = forward->random_key;
  return {{outputs},
          [pass, inputs, &device_model](const BackwardPass& own, const Matrix& gradient) {
            const auto backward = add_narrow_pass(own.program, device_model, pass);
            backward->inputs = global_rows_of(inputs);
            backward->output_gradient = global_rows_of(gradient);
            return Matrix{};
          }};
}

}  // namespace tenure::detail
