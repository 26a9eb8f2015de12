#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "definition.hpp"
#include "tables/fixed_point.hpp"

namespace tenure::detail {

/// Where each cell of an embedding's outputs comes from.
struct EmbeddingLookup {
  Matrix indices;
  Matrix table;

  /// The cell's offset in the table, or -1 if its index is bad.
  [[nodiscard]] TENURE_HOST_DEVICE std::int64_t offset(std::int64_t row,
                                                       std::int64_t column) const {
    const float index = index_of(row, column);
    const bool is_good =
        index >= 0 && index < static_cast<float>(table.rows) && index == std::floor(index);
    return is_good ? (static_cast<std::int64_t>(index) * table.pitch) + (column % table.columns)
                   : -1;
  }
  [[nodiscard]] TENURE_HOST_DEVICE float index_of(std::int64_t row, std::int64_t column) const {
    return indices.floats(row)[column / table.columns];
  }
};

struct EmbeddingKernel {
  EmbeddingLookup lookup;
  Matrix outputs;
  BadEntry* bad_entry;
  /// Null unless the pass trains.
  int* bad_input;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row, y = outputs.row(row)](std::int64_t column) {
      const std::int64_t offset = lookup.offset(row, column);
      y.set(column,
            offset < 0 ? std::numeric_limits<float>::quiet_NaN() : lookup.table.floats()[offset]);
      if (offset >= 0) return;
      bad_entry->report(lookup.index_of(row, column), row, lookup.table.rows);
      if (bad_input != nullptr) raise_flag(*bad_input);
    };
  }
  void run(const auto& loop) const { loop(outputs.grid(), *this); }
};
TENURE_KERNEL(EmbeddingKernel);

/// For `TableGradientKernel`.
struct EmbeddingTerms {
  EmbeddingLookup lookup;
  Matrix gradient;

  [[nodiscard]] Grid grid() const { return gradient.grid(); }
  TENURE_HOST_DEVICE void each(std::int64_t row, std::int64_t column, const auto& add) const {
    const std::int64_t offset = lookup.offset(row, column);
    if (offset >= 0) add(offset, gradient.row(row)[column]);
  }
};
TENURE_KERNEL(TableGradientKernel<EmbeddingTerms>);

template <>
struct LayerDefinition<Embedding> : LeafLayer {
  static constexpr std::string_view kName = "Embedding";

  static Embedding blank() { return {}; }

  static Fields fields(Embedding& embedding) {
    return {{"inputs", &embedding.inputs}, {std::string(kWeight), &embedding.weights, Role::table}};
  }

  static InputWidth input_width(const Embedding& embedding) { return {embedding.inputs}; }

  static BatchShape output_shape(const Embedding& embedding, const LayerCheck& check) {
    const Shape& shape = embedding.weights.shape();
    check.require(shape.rank() == 2 && shape.elements() > 0,
                  "must have a matrix as its weights, not ", shape);
    check.require(shape[0] <= Embedding::kMaxEntries, "has ", shape[0],
                  " entries, over the limit of ", Embedding::kMaxEntries);
    check.require(embedding.inputs > 0 &&
                      embedding.inputs <= std::numeric_limits<std::int64_t>::max() / shape[1],
                  "cannot take ", embedding.inputs, " indices in a row");
    check.require_width(embedding.inputs);
    return check.with_width(embedding.inputs * shape[1]);
  }

  static DType input_type(const Embedding& /*embedding*/, DTypes /*types*/) {
    return DType::float32;
  }

  static Trace record(const Embedding& /*embedding*/, Recorder& recorder, const Call& call) {
    Program& program = recorder.program;
    const DeviceParameter table = recorder.parameter(call, kWeight);
    const EmbeddingLookup lookup{call.inputs.matrix, table.values};
    const Grid indices = lookup.indices.grid();
    const Matrix outputs = program.allocate_matrix(
        {indices.rows, indices.columns * table.values.columns}, call.output_type);
    program.add_kernel(EmbeddingKernel{lookup, outputs, recorder.input_check.declare_in(program),
                                       recorder.bad_input()});

    const auto backward = [=, given = call.inputs](const BackwardPass& pass,
                                                   const Matrix& gradient) {
      if (table.gradient) {
        add_table_gradient(pass.program, EmbeddingTerms{lookup, gradient},
                           indices.rows * indices.columns, table.gradient, pass.accumulates);
      }
      // An index has no derivative.
      return pass.needs_gradient_of(given) ? add_zeros(pass.program, indices) : Matrix{};
    };
    return {{outputs, call.inputs.follows_trained || table.gradient}, backward};
  }

  static DualTrace record_dual(const Embedding& embedding, Recorder& recorder,
                               const DualCall& call) {
    const Trace trace = record(embedding, recorder, call.on(call.inputs.matrix.value));
    const auto [outputs, follows_trained] = trace.outputs;
    return {{{outputs, add_zeros(recorder.program, outputs.grid())}, follows_trained},
            [trace](const BackwardPass& pass, const DualMatrix& gradient) {
              const Matrix zeros = trace.backward(pass, gradient.tangent);
              return DualMatrix{zeros, zeros};
            }};
  }
};

}  // namespace tenure::detail
