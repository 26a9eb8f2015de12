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

/// A copy of `like` with the file's weights. The file's modules may have other names, such as fc1,
/// if their order and shapes leave no doubt. Otherwise this throws `FileError`, which lists them.
/// Throws `InvalidArgument` if `like` is invalid.
[[nodiscard]] TENURE_API Model load_safetensors(const std::filesystem::path& path,
                                                const Model& like);

/// False for a bare state_dict, which only loads with a model that it is like. For any other file,
/// `load_model` gives the model or says why it cannot.
[[nodiscard]] TENURE_API bool has_architecture(const std::filesystem::path& path);

/// Loads an ENTITY or a safetensors file, detected from its content. Throws as their loaders do.
[[nodiscard]] TENURE_API Model load_model(const std::filesystem::path& path);

}  // namespace tenure
