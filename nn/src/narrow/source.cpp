#include "source.hpp"

#include "layers/stack.hpp"
#include "runtime/device_model.hpp"
#include "writer.hpp"

namespace tenure::detail {
namespace {

const char* element_for(DType type) {
  if (type == DType::float32) return "FloatElement";
  return type == DType::bfloat16 ? "Bf16Element" : "HalfElement";
}

/// Writes the kernel's statements.
class KernelStatements {
 public:
  KernelStatements(const DeviceModel& device_model, const NarrowVariant& variant)
      : writer(device_model.weights.layout(), {variant.trains, variant.reaches_inputs}),
        device_model_(device_model),
        variant_(variant),
        outputs_{.width = static_cast<int>(device_model.outputs)} {
    writer.needs.has_backward = variant.job != NarrowJob::forward;
    const TileValue inputs = load_inputs();
    const TileTrace trace =
        LayerDefinition<Stack>::fuse(device_model.model.root, writer, {.inputs = inputs});
    if (variant.job == NarrowJob::forward) {
      writer.write("block.store(arguments.outputs, ", trace.outputs.name, ')');
      return;
    }
    const TileValue gradient =
        variant.job == NarrowJob::step
            ? take_loss(writer.convert(trace.outputs, DType::float32))
            : writer.define(outputs_, "block.load_gradient<", outputs_.type(), ">()");
    prefetch();
    if (!writer.needs_gradient_of(trace.outputs)) return;
    const TileValue earliest = trace.backward(gradient);
    if (variant.reaches_inputs)
      writer.write("block.store(arguments.input_gradient, ", earliest.name, ')');
  }

  KernelWriter writer;
  /// What must be included beside narrow/device/all.cuh.
  std::string header;

 private:
  TileValue load_inputs() {
    const TileValue wanted{.width = static_cast<int>(device_model_.inputs),
                           .dtype = narrow_input_type(device_model_.model)};
    const TileValue inputs = writer.define(wanted, "block.load<", wanted.type(), ", ",
                                           element_for(variant_.input_type), ">(arguments.inputs)");
    writer.use_registers(inputs.registers());
    if (variant_.job == NarrowJob::forward) prefetch();
    if (!variant_.trains || variant_.job == NarrowJob::backward) return inputs;
    writer.write("block.require(is_finite(", inputs.name, "))");
    if (variant_.copies_inputs) {
      writer.write("block.store<", element_for(inputs.dtype), ">(arguments.input_copy, ",
                   inputs.name, ')');
    }
    return inputs;
  }

  TileValue take_loss(const TileValue& outputs) {
    const FormulaName formula = formula_name(device_model_.objective);
    header = formula.header;
    writer.before("TileLoss<Block, ", formula.type, ", ", variant_.has_labels, ", ",
                  variant_.has_weights, "> loss(block)");
    writer.after("loss.write()");
    writer.use_registers(2 * outputs.registers());
    return writer.define(outputs_, "loss.add(", outputs.name, ')');
  }

  /// Asks for the next tile, once this one's sources have been read.
  void prefetch() {
    writer.write("block.find_sources(true)");
    writer.write("block.prefetch<", element_for(variant_.input_type), ", ", device_model_.inputs,
                 ">(arguments.inputs)");
    if (variant_.job == NarrowJob::step) writer.write("loss.prefetch<", outputs_.width, ">()");
    if (variant_.job == NarrowJob::backward)
      writer.write("block.prefetch<FloatElement, ", outputs_.width, ">(arguments.output_gradient)");
  }

  const DeviceModel& device_model_;
  NarrowVariant variant_;
  TileValue outputs_;
};

std::string constants_for(const NarrowLayout& layout) {
  std::string lines;
  const auto add = [&](const char* type, const std::string& name, auto first, auto... rest) {
    lines += text("constexpr ", type, ' ', name, '{', first, text(", ", rest)..., "};\n");
  };
  const auto [groups, stacks_at, stack_bytes, slabs_at, slab_bytes, partial_size] = layout.block;
  add("BlockPlaces", "kBlock", groups, stacks_at, stack_bytes, slabs_at, slab_bytes, partial_size);
  for (std::size_t index = 0; index < layout.denses.size(); ++index) {
    const auto [inputs, outputs, weights_offset, weights_at, stride, forward_at, backward_at,
                inputs_at, partial_offset, is_transposed, groups_down, stored_columns] =
        layout.denses[index];
    add("DensePlaces", text("kDense", index), inputs, outputs, weights_offset, weights_at, stride,
        forward_at, backward_at, inputs_at, partial_offset, is_transposed, groups_down,
        stored_columns);
  }
  for (std::size_t index = 0; index < layout.sums.size(); ++index) {
    const auto [width, sums_at, partial_offset] = layout.sums[index];
    add("SumPlaces", text("kSums", index), width, sums_at, partial_offset);
  }
  for (std::size_t index = 0; index < layout.kept_at.size(); ++index)
    add("int", text("kKeptAt", index), layout.kept_at[index]);
  return lines;
}

}  // namespace

DType narrow_input_type(const Model& model) {
  return LayerDefinition<Stack>::input_type(model.root, {DType::float32, DType::bfloat16});
}

std::optional<NarrowSource> write_narrow_kernel(const DeviceModel& device_model,
                                                const NarrowVariant& variant) {
  const KernelStatements statements(device_model, variant);
  const KernelWriter& writer = statements.writer;
  const auto layout = lay_out(writer.needs, device_model.gpu);
  if (!layout) return std::nullopt;
  const std::string source =
      text("#include \"narrow/device/all.cuh\"\n",
           statements.header.empty() ? "" : text("#include \"", statements.header, "\"\n"),
           "using namespace tenure;\n"
           "using namespace tenure::detail;\n",
           constants_for(*layout),
           "using Block = ThreadBlock<kBlock>;\n"
           "extern \"C\" __global__ void __launch_bounds__(Block::kThreads, ",
           layout->blocks_per_multiprocessor, ")\n", kNarrowKernelName,
           "(const __grid_constant__ NarrowArguments arguments) {\n"
           "  follow_earlier_kernel();\n"
           "  Block block(arguments);\n",
           writer.opening,
           "  block.find_sources(false);\n"
           "  finish_copies();\n"
           "  publish_shared();\n"
           "  for (; block.has_rows(); block.advance()) {\n",
           writer.body,
           "  }\n"
           "  __syncthreads();\n",
           writer.closing, "}\n");
  return NarrowSource{source, writer.needs, *layout, writer.dropout_columns > 0};
}

}  // namespace tenure::detail
