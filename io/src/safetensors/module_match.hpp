// Finds a model's modules in a state_dict that names them otherwise.
#pragma once

#include <map>
#include <optional>
#include <string>

#include <tenure/tensor/shape.hpp>

namespace tenure::detail::safetensors {

using TensorShapes = std::map<std::string, Shape>;

/// For each wanted tensor, its name among the given ones. Modules pair up by their tensors' last
/// names and shapes. Those that are alike in both pair up in the order of their numbers, as fc1 and
/// fc2 do. Returns nullopt if that leaves any module over, or any doubt.
[[nodiscard]] std::optional<std::map<std::string, std::string>> match_modules(
    const TensorShapes& wanted, const TensorShapes& given);

}  // namespace tenure::detail::safetensors
