#pragma once

#include <string_view>

#include <tenure/api.hpp>

namespace tenure::detail {
struct Tag;
}  // namespace tenure::detail

namespace tenure {

/// While it lives, names the blocks that its thread takes from pools that keep a trace. Tags nest.
/// A process keeps 65,536 different ones, and calls any further ones "(too many tags)".
class TENURE_API MemoryTag {
 public:
  /// Throws `InvalidArgument` unless the name is UTF-8 of up to 256 bytes.
  [[nodiscard]] explicit MemoryTag(std::string_view name);
  MemoryTag(const MemoryTag&) = delete;
  MemoryTag& operator=(const MemoryTag&) = delete;
  ~MemoryTag();

 private:
  const detail::Tag* outer_;
};

}  // namespace tenure
