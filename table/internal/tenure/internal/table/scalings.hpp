// Moves standardisation between a model's outer layers and an `Encoding`.
#pragma once

#include <tenure/internal/table/encoding.hpp>
#include <tenure/nn/checkpoint.hpp>

namespace tenure::detail::table {

/// Leaves the network between the scalings. Of a checkpoint, the optimizer's state follows it.
void take_scalings(Model& model, Encoding& encoding);
void take_scalings(Checkpoint& checkpoint, Encoding& encoding);

/// The reverse.
void add_scalings(Checkpoint& checkpoint, const Encoding& encoding);

}  // namespace tenure::detail::table
