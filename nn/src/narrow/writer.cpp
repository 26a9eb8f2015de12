#include "writer.hpp"

#include <algorithm>
#include <ios>
#include <utility>

#include <tenure/internal/model_walk.hpp>

namespace tenure::detail {

std::string literal(float value) { return text(std::hexfloat, value, 'F'); }

int KernelWriter::offset_of(const TileCall& call, std::string_view name) const {
  return static_cast<int>(weights_.slots.at(inside(call.place, name)).offset);
}

bool KernelWriter::trains(const TileCall& call, std::string_view name) const {
  return pass.trains && offset_of(call, name) < weights_.trained_size();
}

int KernelWriter::share_vector(const TileCall& call, std::string_view name) {
  const auto width = static_cast<int>(weights_.slots.at(inside(call.place, name)).columns());
  before("block.share_vector(", needs.vector_bytes, ", ", offset_of(call, name), ", ", width, ')');
  needs.vectors.push_back({offset_of(call, name), needs.vector_bytes});
  return std::exchange(needs.vector_bytes, needs.vector_bytes + (4 * padded_width(width)));
}

KernelNeeds::Table KernelWriter::add_table(const TileCall& call, const GridLevels& levels) {
  const bool has_gradient = needs.has_backward && trains(call, kWeight);
  needs.tables.push_back(
      {levels, offset_of(call, kWeight), has_gradient, needs.grid_inputs, needs.grid_outputs});
  if (has_gradient) {
    needs.grid_inputs += levels.shape.inputs();
    needs.grid_outputs += levels.shape.outputs();
  }
  return needs.tables.back();
}

TileValue KernelWriter::convert(const TileValue& tile, DType type) {
  if (tile.dtype == type) return tile;
  return define(tile.as(type), "converted<", tile.as(type).type(), ">(", tile.name, ')');
}

KernelWriter::Kept KernelWriter::keep(const TileValue& tile) {
  const std::size_t index = needs.kept.size();
  needs.kept.push_back({tile.registers(), needs.denses.size()});
  return {index, text("kKeptAt", index)};
}

KernelWriter::Activator KernelWriter::add_activation(Activation activation, int width,
                                                     float frequency) {
  const TileValue rounded{.width = width, .dtype = DType::bfloat16};
  std::optional<Kept> derivatives;
  if (activation != Activation::linear && activation != Activation::relu)
    derivatives = keep(tile_to_keep(width));
  const std::string own = name("activation");
  write("TileActivation<Activation{", static_cast<int>(activation), "}, ",
        tile_to_keep(width).type(), ", ", needs.has_backward, ", ",
        derivatives ? derivatives->at : "kNowhere", "> ", own, "(block.stack(), ",
        literal(frequency), ')');
  return {own, [=, this](const TileValue& gradient) {
            if (activation == Activation::linear) return gradient;
            if (derivatives) {
              read(*derivatives);
            } else {
              needs.lasting_registers += divide_up(width, 64);
            }
            return define(rounded, own, ".backward(", gradient.name, ')');
          }};
}

void KernelWriter::add_column_sums(int offset, int width, const std::string& terms) {
  const std::size_t index = needs.sums.size();
  needs.sums.push_back({width, offset});
  before("const TileColumnSums<Block, kSums", index, "> sums", index, "(block)");
  write("sums", index, ".add(", terms, ')');
  after("sums", index, ".write_gradient()");
}

void KernelWriter::use_registers(int count) {
  needs.other_registers = std::max(needs.other_registers, held_registers + count);
}

}  // namespace tenure::detail
