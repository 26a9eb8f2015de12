#pragma once

#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include <tenure/tensor/operations.hpp>

#include "definition.hpp"
#include "runtime/sum_jobs.hpp"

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

/// Adds up the gradients of each entry's uses. Float atomics would depend on the order of the
/// threads, so it adds 64-bit fixed-point numbers, scaled to the largest gradient of the batch.
struct EmbeddingGradientKernel {
  EmbeddingLookup lookup;
  Matrix gradient;
  /// One for each number of the padded table.
  std::int64_t* sums;
  /// The bits of the largest magnitude. NaN counts as the largest of all.
  std::uint32_t* largest;
  /// The binary digits that a term may have, so that no sum overflows.
  int digits;
  Matrix to;
  bool accumulates;

  enum class Phase : std::uint8_t { clear, find_largest, add, convert };
  Phase phase = Phase::clear;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t column) {
      if (phase == Phase::clear) {
        sums[(row * to.pitch) + column] = 0;
        if (row == 0 && column == 0) *largest = 0;
      } else if (phase == Phase::find_largest) {
        raise_largest(std::bit_cast<std::uint32_t>(std::fabs(gradient.row(row)[column])));
      } else if (phase == Phase::add) {
        const std::int64_t offset = lookup.offset(row, column);
        if (offset < 0 || !is_finite()) return;
        add(sums[offset], std::llrint(std::ldexp(double{gradient.row(row)[column]}, shift())));
      } else {
        const double sum =
            is_finite() ? std::ldexp(static_cast<double>(sums[(row * to.pitch) + column]), -shift())
                        : std::numeric_limits<double>::quiet_NaN();
        GradientVector{to.floats(row), accumulates}.take(column, sum);
      }
    };
  }

  void run(const auto& loop) const {
    EmbeddingGradientKernel kernel = *this;
    for (const Phase next : {Phase::clear, Phase::find_largest, Phase::add, Phase::convert}) {
      kernel.phase = next;
      loop(next == Phase::clear || next == Phase::convert ? to.grid() : gradient.grid(), kernel);
    }
  }

  [[nodiscard]] TENURE_HOST_DEVICE int biased_exponent() const {
    return static_cast<int>(*largest >> 23);
  }
  [[nodiscard]] TENURE_HOST_DEVICE bool is_finite() const { return biased_exponent() < 255; }
  /// Every magnitude times 2 to this power is below 2 to the `digits`.
  [[nodiscard]] TENURE_HOST_DEVICE int shift() const { return digits - (biased_exponent() - 126); }

  TENURE_HOST_DEVICE void raise_largest(std::uint32_t bits) const {
#ifdef __CUDA_ARCH__
    if (bits > __ldcg(largest)) atomicMax(largest, bits);
#else
    const std::atomic_ref shared(*largest);
    for (auto seen = shared.load(); bits > seen && !shared.compare_exchange_weak(seen, bits);) {
    }
#endif
  }
  TENURE_HOST_DEVICE static void add(std::int64_t& sum, std::int64_t term) {
#ifdef __CUDA_ARCH__
    atomicAdd(reinterpret_cast<unsigned long long*>(&sum), static_cast<unsigned long long>(term));
#else
    std::atomic_ref(sum).fetch_add(term, std::memory_order_relaxed);
#endif
  }
};
TENURE_KERNEL(EmbeddingGradientKernel);

template <>
struct LayerDefinition<Embedding> : LeafLayer {
  static constexpr std::string_view kName = "Embedding";

  static Embedding blank() { return {}; }

  static Fields fields(Embedding& embedding) {
    return {{"inputs", &embedding.inputs}, {std::string(kWeight), &embedding.weights}};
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
      if (const Matrix& to = table.gradient) {
        const auto terms = static_cast<std::uint64_t>(indices.rows * indices.columns);
        pass.program.add_kernel(EmbeddingGradientKernel{
            lookup, gradient, pass.program.allocate_array<std::int64_t>(to.rows * to.pitch),
            pass.program.allocate_array<std::uint32_t>(1),
            62 - static_cast<int>(std::bit_width(terms)), to, pass.accumulates});
      }
      if (!pass.needs_gradient_of(given)) return Matrix{};
      // An index has no derivative.
      const Matrix zeros = pass.program.allocate_matrix(indices);
      pass.program.add(StreamId::main, [view = pass.program.floats_of(zeros)](
                                           const Stream& stream) { fill(view, 0.0F, stream); });
      return zeros;
    };
    return {{outputs, call.inputs.follows_trained || table.gradient}, backward};
  }
};

}  // namespace tenure::detail
