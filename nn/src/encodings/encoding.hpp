// What the layers that are encodings share: the kernels and the lines for any encoder.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include <tenure/internal/bad_index.hpp>

#include "encodings/cells.hpp"
#include "encodings/formulas.hpp"
#include "layers/definition.hpp"

namespace tenure::detail {

/// A thread for each part of each row.
template <class Encoder, class Cells>
struct EncodeKernel {
  Encoder encoder;
  Cells inputs;
  Cells outputs;
  /// Raised, unless null, by an output that is not finite, which a later ReLU might hide.
  int* bad_input;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t column) {
      const auto part = static_cast<int>(column);
      const EncoderShape& shape = encoder.shape;
      typename Cells::Number x[kMaxAxes] = {};
      read_inputs(inputs, row, shape.first_input(part), shape.axes, x);
      encoder.encode(part, x, [&](int index, typename Cells::Number output) {
        outputs.set(row, (column * shape.width) + index, output);
        if (!std::isfinite(primal(output)) && bad_input != nullptr) raise_flag(*bad_input);
      });
    };
  }
  void run(const auto& loop) const {
    loop(Grid{inputs.value.rows, encoder.shape.parts, encoder.shape.width}, *this);
  }
};

/// A thread for each input.
template <class Encoder, class Cells>
struct EncodeBackwardKernel {
  Encoder encoder;
  Cells inputs;
  Cells gradient;
  Cells result;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t input) {
      const EncoderShape& shape = encoder.shape;
      const int first = shape.first_input(static_cast<int>(input));
      typename Cells::Number x[kMaxAxes] = {};
      read_inputs(inputs, row, first, shape.axes, x);
      typename Cells::Number sum{};
      TENURE_NO_UNROLL
      for (int part = first; part < (shape.shares_inputs ? shape.parts : first + 1); ++part) {
        sum = sum + gradient_along(encoder, shape, part, static_cast<int>(input) - first, x,
                                   [&](int column) { return gradient.get(row, column); });
      }
      result.set(row, input, sum);
    };
  }
  void run(const auto& loop) const {
    loop(Grid{inputs.value.rows, inputs.value.columns, encoder.shape.width}, *this);
  }
};

/// Follows an encoder, as `TENURE_KERNEL` follows a kernel.
#define TENURE_ENCODER_KERNELS(Encoder)                     \
  TENURE_KERNEL(EncodeKernel<Encoder, FloatCells>);         \
  TENURE_KERNEL(EncodeKernel<Encoder, DualMatrix>);         \
  TENURE_KERNEL(EncodeBackwardKernel<Encoder, FloatCells>); \
  TENURE_KERNEL(EncodeBackwardKernel<Encoder, DualMatrix>)

template <class Encoder>
Trace record_encoder(const Encoder& encoder, Recorder& recorder, const Call& call) {
  const FloatCells inputs{call.inputs.matrix};
  const Matrix outputs = recorder.program.allocate_matrix(
      {inputs.value.rows, encoder.shape.outputs()}, call.output_type);
  recorder.program.add_kernel(
      EncodeKernel<Encoder, FloatCells>{encoder, inputs, {outputs}, recorder.bad_input()});
  return {{outputs, call.inputs.follows_trained},
          [encoder, inputs](const BackwardPass& pass, const Matrix& gradient) {
            const Matrix earlier = pass.program.allocate_matrix(inputs.value.grid());
            pass.program.add_kernel(
                EncodeBackwardKernel<Encoder, FloatCells>{encoder, inputs, {gradient}, {earlier}});
            return earlier;
          }};
}

template <class Encoder>
DualTrace record_dual_encoder(const Encoder& encoder, Recorder& recorder, const DualCall& call) {
  const DualMatrix inputs = call.inputs.matrix;
  const DualMatrix outputs =
      allocate_dual(recorder.program, {inputs.value.rows, encoder.shape.outputs()});
  recorder.program.add_kernel(
      EncodeKernel<Encoder, DualMatrix>{encoder, inputs, outputs, recorder.bad_input()});
  return {{outputs, call.inputs.follows_trained},
          [encoder, inputs](const BackwardPass& pass, const DualMatrix& gradient) {
            const DualMatrix earlier = allocate_dual(pass.program, inputs.grid());
            pass.program.add_kernel(
                EncodeBackwardKernel<Encoder, DualMatrix>{encoder, inputs, gradient, earlier});
            return earlier;
          }};
}

/// The shape as C++ reads it.
inline std::string literal(EncoderShape shape) {
  return text("EncoderShape{", shape.axes, ", ", shape.parts, ", ", shape.width, ", ",
              shape.shares_inputs, '}');
}

/// `encoder` is the expression that makes it in the kernel.
inline TileTrace fuse_encoder(EncoderShape shape, const std::string& encoder, KernelWriter& writer,
                              const TileCall& call) {
  const TileValue inputs = call.inputs;
  const std::string own = writer.name("encoder");
  writer.write("const auto ", own, " = ", encoder);
  std::string row = text("own_row(", inputs.name, ')');
  if (writer.needs.has_backward) {
    const std::string kept = writer.name("row");
    writer.write("const auto ", kept, " = ", std::exchange(row, kept));
  }
  // The loads of a grid need room to be in flight together.
  writer.use_registers(std::min(shape.outputs(), 64) + 24);
  TileValue outputs{"", shape.outputs(), call.output_type, inputs.follows_trained};
  outputs = writer.define(outputs, "encoded<", outputs.type(), ", ", literal(shape), ">(", own,
                          ", ", row, ')');
  if (writer.pass.trains) writer.write("block.require(is_finite(", outputs.name, "))");
  return {outputs, [=, &writer](const TileValue& gradient) {
            writer.needs.lasting_registers += inputs.width;
            return writer.define(inputs, "encoded_backward<", inputs.type(), ", ", literal(shape),
                                 ">(", own, ", ", row, ", ", gradient.name, ')');
          }};
}

/// A base for the definition of an encoding with no parameters. The definition adds `kName`,
/// `fields`, `check(layer, check)`, `encoder(layer)` and `expression(layer)`, which is that as
/// text.
template <class Kind>
struct FixedEncoding : LeafLayer {
  /// It keeps the widths within an int.
  static constexpr std::int64_t kMaxInputs = 1 << 16;

  static Kind blank() { return {}; }
  static BatchShape output_shape(const Kind& layer, const LayerCheck& check) {
    const std::int64_t inputs = LayerDefinition<Kind>::input_width(layer).width;
    check.require_within("inputs", inputs, 1, kMaxInputs);
    LayerDefinition<Kind>::check(layer, check);
    check.require_width(inputs);
    return check.with_width(LayerDefinition<Kind>::encoder(layer).shape.outputs());
  }
  static DType input_type(const Kind& /*layer*/, DTypes /*types*/) { return DType::float32; }

  static Trace record(const Kind& layer, Recorder& recorder, const Call& call) {
    return record_encoder(LayerDefinition<Kind>::encoder(layer), recorder, call);
  }
  static DualTrace record_dual(const Kind& layer, Recorder& recorder, const DualCall& call) {
    return record_dual_encoder(LayerDefinition<Kind>::encoder(layer), recorder, call);
  }
  static TileTrace fuse(const Kind& layer, KernelWriter& writer, const TileCall& call) {
    return fuse_encoder(LayerDefinition<Kind>::encoder(layer).shape,
                        LayerDefinition<Kind>::expression(layer), writer, call);
  }

 protected:
  /// For an encoder that takes each input by itself.
  static EncoderShape one_by_one(std::int64_t inputs, std::int64_t width) {
    return {1, static_cast<int>(inputs), static_cast<int>(width), false};
  }
};

}  // namespace tenure::detail
