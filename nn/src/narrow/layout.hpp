// Shares out a multiprocessor's registers and shared memory among the parts of a narrow kernel.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "encodings/grid.hpp"
#include "places.hpp"
#include "runtime/fused_gpu.hpp"

namespace tenure::detail {

/// What the layers ask of a kernel, in the order of the forward pass. Registers are a thread's.
struct KernelNeeds {
  struct Dense {
    int inputs;
    int outputs;
    int weights_offset;
    bool has_float_inputs;
    bool has_float_outputs;
    /// For other tiles, which must outlast its products.
    int held_registers;
    bool has_gradient = false;
    bool multiplies_backward = false;
  };
  /// A tile that the forward pass leaves for the backward one.
  struct Kept {
    int registers;
    std::size_t denses_before;
    bool is_read = false;
  };
  /// The gradient of a vector of parameters.
  struct Sum {
    int width;
    int offset;
  };
  /// A vector of parameters, and its place among the block's.
  struct Vector {
    int offset;
    int at;
  };
  /// A grid's table.
  struct Table {
    GridLevels levels;
    int offset;
    bool has_gradient;
    /// Its rows in `NarrowArguments::grid_inputs` and `grid_gradients`.
    int first_input;
    int first_output;
  };

  std::vector<Dense> denses;
  std::vector<Vector> vectors;
  std::vector<Table> tables;
  /// The rows of those two matrices.
  int grid_inputs = 0;
  int grid_outputs = 0;
  std::vector<Kept> kept;
  std::vector<Sum> sums;
  /// For the vectors of parameters, with which shared memory begins.
  int vector_bytes = 0;
  /// For what stays in registers from the forward pass to the backward one.
  int lasting_registers = 0;
  /// The most that any layer but a dense one needs.
  int other_registers = 0;
  bool has_backward = false;
};

/// The vectors follow those of the `KernelNeeds`.
struct NarrowLayout {
  BlockPlaces block;
  int blocks_per_multiprocessor = 1;
  int shared_bytes = 0;
  std::vector<DensePlaces> denses;
  std::vector<int> kept_at;
  std::vector<SumPlaces> sums;
  /// Of all the stored matrices.
  int stored_columns = 0;

  [[nodiscard]] int threads() const { return block.groups * kGroupThreads; }
};

/// The layout that is likely to be the fastest, or nullopt if none fits shared memory.
[[nodiscard]] std::optional<NarrowLayout> lay_out(const KernelNeeds& needs, const FusedGpu& gpu);

}  // namespace tenure::detail
