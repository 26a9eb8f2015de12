#include <tenure/internal/subnormals.hpp>

#if defined(__x86_64__) || defined(_M_X64)
#include <pmmintrin.h>

namespace tenure::detail {

SubnormalScope::SubnormalScope(Subnormals subnormals) noexcept {
  if (subnormals == Subnormals::kept) return;
  set_bits_ = (_MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON) & ~_mm_getcsr();
  _mm_setcsr(_mm_getcsr() | set_bits_);
}

SubnormalScope::~SubnormalScope() {
  if (set_bits_ != 0) _mm_setcsr(_mm_getcsr() & ~set_bits_);
}

}  // namespace tenure::detail
#else
namespace tenure::detail {

SubnormalScope::SubnormalScope(Subnormals /*subnormals*/) noexcept {}
SubnormalScope::~SubnormalScope() = default;

}  // namespace tenure::detail
#endif
