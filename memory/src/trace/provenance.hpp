// Where in the program a block comes from.
#pragma once

#include <iosfwd>
#include <string>

#include <tenure/memory/pool.hpp>

namespace tenure::detail {

/// One for each name within each outer tag. They last as long as the process.
struct Tag {
  const Tag* outer;
  std::string name;
};

/// That of this thread's innermost `MemoryTag`, or null.
[[nodiscard]] const Tag* current_tag() noexcept;

struct Provenance {
  CallSite site;
  const Tag* tag = nullptr;
};

bool operator<(const Provenance& a, const Provenance& b) noexcept;
/// Prints "main.cpp:12 (encoder/attention)".
std::ostream& operator<<(std::ostream& out, const Provenance& provenance);

}  // namespace tenure::detail
