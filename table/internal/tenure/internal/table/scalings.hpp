// Moves standardisation between a model's outer layers and an `Encoding`.
#pragma once

#include <tenure/internal/api.hpp>
#include <tenure/internal/table/encoding.hpp>
#include <tenure/nn/checkpoint.hpp>

namespace tenure::detail::table {

/// Moves the model's outer `Scaling` layers into the encoding. For a checkpoint, it also renumbers
/// the optimizer's state to match.
TENURE_INTERNAL_API void take_scalings(Model& model, Encoding& encoding);
TENURE_INTERNAL_API void take_scalings(Checkpoint& checkpoint, Encoding& encoding);

/// Puts the encoding's scalings back as layers, which undoes `take_scalings`.
TENURE_INTERNAL_API void add_scalings(Checkpoint& checkpoint, const Encoding& encoding);

}  // namespace tenure::detail::table
