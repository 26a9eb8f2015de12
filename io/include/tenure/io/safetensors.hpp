// safetensors, to and from PyTorch. Tensors are named as in the state_dict of the matching
// torch.nn.Sequential, where an activation is a module of its own.
#pragma once

#include <filesystem>

#include <tenure/api.hpp>
#include <tenure/io/file.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

/// Saves atomically, with the architecture as metadata. Throws as `save_entity` does.
TENURE_API void save_safetensors(const Model& model, const std::filesystem::path& path);

/// Loads a file that Tenure saved. Throws `FileError` if it is damaged or has no architecture.
[[nodiscard]] TENURE_API Model load_safetensors(const std::filesystem::path& path);

/// A copy of `like` with the file's weights. Throws `FileError`, naming the tensor, unless the file
/// has exactly the names and shapes that `like` needs, and `InvalidArgument` if `like` is invalid.
[[nodiscard]] TENURE_API Model load_safetensors(const std::filesystem::path& path,
                                                const Model& like);

/// Loads an ENTITY or a safetensors file, detected from its content. Throws as their loaders do.
[[nodiscard]] TENURE_API Model load_model(const std::filesystem::path& path);

}  // namespace tenure
