// Tells model files apart by their first bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "entity/entity_format.hpp"
#include "file.hpp"

namespace tenure::detail {

/// Enough to recognize safetensors: the header's length, and its opening brace.
inline constexpr std::size_t kSignatureBytes = sizeof(std::uint64_t) + 1;

inline bool is_safetensors(std::string_view start) {
  return start.size() == kSignatureBytes && start.back() == '{' && !entity::Preamble::starts(start);
}

inline void refuse_torch_archive(const InputFile& file, std::string_view start) {
  if (start.starts_with("PK\x03\x04")) {
    fail_file(file.path(), "this is a zip archive, such as torch.save writes; ",
              "save the state_dict with safetensors.torch.save_file instead");
  }
}

}  // namespace tenure::detail
