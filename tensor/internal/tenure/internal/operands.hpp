// Checks that operations make on their tensors, before either back end sees them.
#pragma once

#include <tenure/internal/api.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure::detail {

/// The leases of an operation's tensors. It throws if the stream is on another device.
class TensorLeases : public LeaseSet {
 public:
  using LeaseSet::LeaseSet;
  template <class... In>
  TensorLeases(const char* operation, const Stream& stream, const TensorOut& out, const In&... in)
      : LeaseSet(operation, stream) {
    write(out);
    (read(in), ...);
  }

  void read(const TensorIn& in) { add(region_of(in), Access::read); }
  void write(const TensorOut& out) { add(region_of(out), Access::write); }
};

// `name` is a noun for messages, such as "the logits".
TENURE_INTERNAL_API void require_shape(const char* operation, const char* name,
                                       const TensorIn& view, const Shape& shape);
TENURE_INTERNAL_API void require_rank(const char* operation, const char* name, const TensorIn& view,
                                      int rank);
TENURE_INTERNAL_API void require_dtype(const char* operation, const char* name,
                                       const TensorIn& view, DType dtype);

[[nodiscard]] TENURE_INTERNAL_API bool may_overlap(const TensorIn& a, const TensorIn& b);
/// Whether two views have the same address, type, shape and strides.
[[nodiscard]] TENURE_INTERNAL_API bool are_same(const TensorIn& a, const TensorIn& b);

/// Throws if `out` may overlap `in`.
TENURE_INTERNAL_API void require_apart(const char* operation, const TensorIn& in,
                                       const TensorOut& out);
/// As `require_apart`, but allows in-place work, where `out` is exactly `in`.
TENURE_INTERNAL_API void require_same_or_apart(const char* operation, const TensorIn& in,
                                               const TensorOut& out);

}  // namespace tenure::detail
