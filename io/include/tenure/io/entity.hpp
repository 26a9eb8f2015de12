// ENTITY, the checkpoint format that Tenure shares with Welvet.
#pragma once

#include <filesystem>

#include <tenure/api.hpp>
#include <tenure/io/file.hpp>
#include <tenure/nn/checkpoint.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

/// Loads a model with each parameter in its stored type, and verifies the checksum if the file has
/// one. Throws `FileError` if the file is damaged or ambiguous, or needs an unsupported feature,
/// which the message names.
[[nodiscard]] TENURE_API Model load_entity(const std::filesystem::path& path);

struct SaveOptions {
  /// Saves `folded(model)`, without metadata or checksum: byte for byte what Welvet would write.
  bool plain = false;
};

/// Saves atomically: whatever happens, `path` holds either its old content or the whole new file.
/// Throws `InvalidArgument` for an invalid model, and `FileError` if the file cannot be written.
/// With `plain`, it also throws what `folded` does.
TENURE_API void save_entity(const Model& model, const std::filesystem::path& path,
                            const SaveOptions& options = {});

/// Saves a model with its training state, atomically and with the errors of `save_entity`.
/// `load_entity` can read the model alone from the file.
TENURE_API void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);
/// Throws as `load_entity` does, and for a file that holds a model alone.
[[nodiscard]] TENURE_API Checkpoint load_checkpoint(const std::filesystem::path& path);
/// Whether a file is an ENTITY file with training state. Reads the header only. Throws `FileError`
/// if the file cannot be read, or is an ENTITY file with a damaged header.
[[nodiscard]] TENURE_API bool is_checkpoint(const std::filesystem::path& path);

}  // namespace tenure
