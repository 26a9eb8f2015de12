// ENTITY, the checkpoint format that Tenure shares with Welvet.
#pragma once

#include <filesystem>

#include <tenure/io/file.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

/// Keeps every parameter as it is stored, and verifies the checksum if the file has one. Throws
/// `FileError` for a file that is damaged or ambiguous, or that needs a feature, which it names.
[[nodiscard]] Model load_entity(const std::filesystem::path& path);

struct SaveOptions {
  /// Leaves out the metadata and the checksum, giving the very bytes that Welvet would write.
  bool plain = false;
};

/// Atomic: whatever happens, `path` holds either its old content or the whole new file. Throws
/// `InvalidArgument` for an invalid model, and `FileError` if the file cannot be written.
void save_entity(const Model& model, const std::filesystem::path& path,
                 const SaveOptions& options = {});

}  // namespace tenure
