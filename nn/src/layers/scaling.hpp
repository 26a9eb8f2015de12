#pragma once

#include <cstdint>

#include "definition.hpp"
#include "runtime/chain_kernel.hpp"

namespace tenure::detail {

/// A `Scaling` or, with only the factors, its backward pass.
struct ScalingSource {
  Matrix from;
  const float* factors;
  const float* centers = nullptr;
  const float* offsets = nullptr;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, own = from.row(row)](std::int64_t index) {
      const auto vector = [index](const float* data) {
        return data != nullptr ? chunk_of(data, index) : Chunk{};
      };
      return map_chunks([](float x, float center, float factor,
                           float offset) { return ((x - center) * factor) + offset; },
                        own.chunk(index), vector(centers), vector(factors), vector(offsets));
    };
  }
};
TENURE_KERNEL(ChainKernel<ScalingSource>);

template <>
struct LayerDefinition<Scaling> : LeafLayer {
  static constexpr std::string_view kName = "Scaling";

  static Scaling blank() { return {}; }

  static Fields fields(Scaling& scaling) {
    return {{"center", &scaling.center, Role::constant},
            {"factor", &scaling.factor, Role::constant},
            {"offset", &scaling.offset, Role::constant}};
  }

  static InputWidth input_width(const Scaling& scaling) {
    return InputWidth::last_axis_of(scaling.factor);
  }

  static BatchShape output_shape(const Scaling& scaling, const LayerCheck& check) {
    check.require_per_feature(scaling);
    return check.inputs;
  }

  static DType input_type(const Scaling& /*scaling*/, DTypes /*types*/) { return DType::float32; }

  static Trace record(const Scaling& /*scaling*/, Recorder& recorder, const Call& call) {
    const auto values = [&](std::string_view name) {
      return recorder.parameter(call, name).values.floats();
    };
    const auto adding = [](const ScalingSource& source) {
      return [source](Program& program, const Matrix& from, const Matrix& to) {
        add_source(program, ScalingSource{from, source.factors, source.centers, source.offsets},
                   to);
      };
    };
    return record_both_ways(recorder, call, call.inputs.matrix.grid(),
                            adding({{}, values("factor"), values("center"), values("offset")}),
                            adding({{}, values("factor")}));
  }

  static DualTrace record_dual(const Scaling& /*scaling*/, Recorder& recorder,
                               const DualCall& call) {
    return record_affine(recorder.program,
                         {.centers = recorder.parameter(call, "center").values.floats(),
                          .scale = recorder.parameter(call, "factor"),
                          .bias = recorder.parameter(call, "offset")},
                         call.inputs);
  }

  static TileTrace fuse(const Scaling& /*scaling*/, KernelWriter& writer, const TileCall& call) {
    const auto vector = [&](std::string_view name) {
      return text("block.vector(", writer.share_vector(call, name), ')');
    };
    const std::string center = vector("center");
    const std::string factor = vector("factor");
    const std::string offset = vector("offset");
    const TileValue outputs = call.inputs.as(call.output_type);
    return {writer.define(outputs, "scaling_forward<", outputs.type(), ">(", call.inputs.name, ", ",
                          center, ", ", factor, ", ", offset, ')'),
            [&writer, factor, inputs = call.inputs](const TileValue& gradient) {
              return writer.define(inputs, "scaling_backward<", inputs.type(), ">(", gradient.name,
                                   ", ", factor, ')');
            }};
  }
};

}  // namespace tenure::detail
