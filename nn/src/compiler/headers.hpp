#pragma once

#include <span>

namespace tenure::detail {

struct EmbeddedHeader {
  /// As an #include gives it.
  const char* name;
  const char* text;
};

/// The headers that generated kernels include. cmake/Embed.cmake writes the definition.
[[nodiscard]] std::span<const EmbeddedHeader> embedded_headers();

}  // namespace tenure::detail
