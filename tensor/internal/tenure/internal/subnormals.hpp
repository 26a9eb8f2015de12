// An x86 processor may take a hundred times as long over a subnormal number, and training makes
// many: the weights of a dead unit decay for ever, and so do the gradients of a sure answer.
#pragma once

#include <cstdint>

#include <tenure/internal/api.hpp>

namespace tenure::detail {

enum class Subnormals : std::uint8_t { kept, flushed };

/// With `flushed`, this thread takes subnormal numbers as zero until the scope ends. It does
/// nothing on processors other than x86-64.
class TENURE_INTERNAL_API SubnormalScope {
 public:
  explicit SubnormalScope(Subnormals subnormals) noexcept;
  SubnormalScope(const SubnormalScope&) = delete;
  SubnormalScope& operator=(const SubnormalScope&) = delete;
  ~SubnormalScope();

 private:
  /// The bits of the control register that this scope has set.
  unsigned set_bits_ = 0;
};

}  // namespace tenure::detail
