// Moves standardisation between a model's outer layers and an `Encoding`.
#pragma once

#include <tenure/internal/table/encoding.hpp>
#include <tenure/nn/checkpoint.hpp>

namespace tenure::detail::table {

/// Moves the model's outer `Scaling` layers into the encoding. For a checkpoint, it also renumbers
/// the optimizer's state to match.
void take_scalings(Model& model, Encoding& encoding);
void take_scalings(Checkpoint& checkpoint, Encoding& encoding);

/// Puts the encoding's scalings back as layers, which undoes `take_scalings`.
void add_scalings(Checkpoint& checkpoint, const Encoding& encoding);

}  // namespace tenure::detail::table
