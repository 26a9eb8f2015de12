// Layers write their lines of a narrow kernel's forward pass, and return a function that writes
// those of the backward pass. The lines call the templates in the layers' .cuh files. Nothing of a
// user's but numbers gets into them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <tenure/internal/fail.hpp>
#include <tenure/nn/layers.hpp>

#include "layout.hpp"
#include "runtime/weights_layout.hpp"

namespace tenure::detail {

/// A variable of the kernel that holds a tile. One with no name is absent.
struct TileValue {
  std::string name;
  int width = 0;
  /// Float32 or bfloat16.
  DType dtype = DType::float32;
  /// Whether a trained parameter lies before it.
  bool follows_trained = false;

  [[nodiscard]] bool is_float() const { return dtype == DType::float32; }
  [[nodiscard]] std::string type() const {
    return text(is_float() ? "FloatTile<" : "Bf16Tile<", width, '>');
  }
  [[nodiscard]] int registers() const { return (is_float() ? 8 : 4) * squares_in(width); }
  /// For a tile of the same width, which is yet to be defined.
  [[nodiscard]] TileValue as(DType other) const { return {"", width, other, follows_trained}; }
};

/// As `Call` and `Trace`. A `backward` is called at most once, and those of later layers first.
struct TileCall {
  std::string place;
  TileValue inputs;
  DType output_type = DType::float32;
};
struct TileTrace {
  TileValue outputs;
  std::function<TileValue(const TileValue& gradient)> backward;
};

/// What a pass does, as far as the layers must know.
struct TilePass {
  /// With dropout and, in a backward pass, the parameters' gradients.
  bool trains = false;
  bool reaches_inputs = false;
  /// For a forward pass: each variable is a `TwoTiles`, and each name says one of the two.
  bool has_two_tiles = false;
};

/// A float as C++ reads it back exactly.
[[nodiscard]] std::string literal(float value);

class KernelWriter {
 public:
  KernelWriter(const WeightsLayout& weights, TilePass given) : pass(given), weights_(weights) {}

  /// A layer's own parameter: where it starts among them all, and whether the pass trains it.
  [[nodiscard]] int offset_of(const TileCall& call, std::string_view name) const;
  [[nodiscard]] bool trains(const TileCall& call, std::string_view name) const;
  /// Has a vector of its own copied to shared memory, and gives its place there.
  int share_vector(const TileCall& call, std::string_view name);
  KernelNeeds::Table add_table(const TileCall& call, const GridLevels& levels);
  [[nodiscard]] bool needs_gradient_of(const TileValue& value) const {
    return pass.reaches_inputs || value.follows_trained;
  }

  /// A name that is not yet taken.
  [[nodiscard]] std::string name(std::string_view stem) { return text(stem, ++names_); }
  // These add a statement before the loop over the tiles, in it, or after it and a barrier.
  void before(const auto&... parts) { opening += text("  ", parts..., ";\n"); }
  void write(const auto&... parts) { body += text("    ", parts..., ";\n"); }
  void after(const auto&... parts) { closing += text("  ", parts..., ";\n"); }
  /// Gives `tile` a name, and the value of an expression.
  TileValue define(const TileValue& tile, const auto&... expression) {
    if (!pass.has_two_tiles) return define_whole(tile, expression...);
    return define_whole(tile, "two_tiles<", tile.type(), ">([&](int one) { return ", expression...,
                        "; })");
  }
  /// The same for an expression that takes and gives whole variables.
  TileValue define_whole(TileValue tile, const auto&... expression) {
    tile.name = name("tile");
    write("const ", whole_type(tile), ' ', tile.name, " = ", expression...);
    if (pass.has_two_tiles) tile.name += ".of[one]";
    return tile;
  }
  [[nodiscard]] std::string whole_type(const TileValue& tile) const {
    return pass.has_two_tiles ? "TwoTiles<" + tile.type() + '>' : tile.type();
  }
  [[nodiscard]] static std::string whole_name(const TileValue& tile) {
    return tile.name.substr(0, tile.name.find('.'));
  }
  TileValue convert(const TileValue& tile, DType type);

  /// The tile in which to keep so many columns. Few would not average out their rounding errors.
  [[nodiscard]] static TileValue tile_to_keep(int width) {
    return {.width = width, .dtype = width <= 32 ? DType::float32 : DType::bfloat16};
  }
  /// Room for a tile from the forward pass to the backward one.
  struct Kept {
    std::size_t index;
    /// The name of its place.
    std::string at;
  };
  Kept keep(const TileValue& tile);
  void read(const Kept& kept) { needs.kept[kept.index].is_read = true; }

  /// Declares a `TileActivation`. The result is its name, with its backward pass.
  struct Activator {
    std::string name;
    std::function<TileValue(const TileValue& gradient)> backward;
  };
  Activator add_activation(Activation activation, int width, float frequency = 1);
  /// Sums the gradient of the vector at `offset`. `terms` are the arguments of
  /// `TileColumnSums::add`.
  void add_column_sums(int offset, int width, const std::string& terms);
  /// Notes that the current layer needs so many registers.
  void use_registers(int count);

  const TilePass pass;
  KernelNeeds needs;
  std::string opening;
  std::string body;
  std::string closing;
  /// For tiles that the layers around the current one still need.
  int held_registers = 0;
  /// The sum of the widths of the dropouts so far.
  int dropout_columns = 0;

 private:
  const WeightsLayout& weights_;
  int names_ = 0;
};

/// The trace of a layer that changes nothing.
inline TileTrace pass_through(const TileCall& call) {
  return {call.inputs, [](const TileValue& same) { return same; }};
}

}  // namespace tenure::detail
