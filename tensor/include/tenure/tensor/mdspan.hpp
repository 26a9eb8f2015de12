// Opt-in: tensors as `cuda::std::mdspan`, for indexing in your own kernels, and back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <cuda/std/array>
#include <cuda/std/mdspan>

#include <tenure/tensor.hpp>

namespace tenure {

/// A strided mdspan with `Rank` run-time extents.
template <class T, std::size_t Rank>
using Mdspan =
    cuda::std::mdspan<T, cuda::std::dextents<std::int64_t, Rank>, cuda::std::layout_stride>;

/// A `Guard` with a shape: it covers the work queued on one stream while it lives.
template <class T, std::size_t Rank>
class [[nodiscard]] MdspanGuard {
 public:
  /// The mdspan to pass to kernels that you queue while the guard lives.
  [[nodiscard]] Mdspan<T, Rank> get() const {
    using Span = Mdspan<T, Rank>;
    return {guard_.data(),
            typename Span::mapping_type(typename Span::extents_type(extents_), strides_)};
  }

 private:
  friend struct detail::Inside;
  MdspanGuard(Guard<T> guard, const TensorIn& view) : guard_(std::move(guard)) {
    detail::require_axes("mdspan", view.shape(), Rank);
    for (std::size_t axis = 0; axis != Rank; ++axis) {
      extents_[axis] = view.shape()[static_cast<int>(axis)];
      strides_[axis] = view.stride(static_cast<int>(axis));
    }
  }

  Guard<T> guard_;
  cuda::std::array<std::int64_t, Rank> extents_{};
  cuda::std::array<std::int64_t, Rank> strides_{};
};

/// `use_on` and `read_on` for an mdspan. They throw `InvalidArgument` unless the tensor has `Rank`
/// axes.
template <std::size_t Rank, WritableTensor X>
MdspanGuard<ValueOf<X>, Rank> use_as_mdspan(X&& tensor, const Stream& stream) {
  return detail::Inside::make<MdspanGuard<ValueOf<X>, Rank>>(tensor.view().use_on(stream),
                                                             tensor.view());
}
template <std::size_t Rank, TensorLike X>
MdspanGuard<const ValueOf<X>, Rank> read_as_mdspan(const X& tensor, const Stream& stream) {
  return detail::Inside::make<MdspanGuard<const ValueOf<X>, Rank>>(tensor.view().read_on(stream),
                                                                   tensor.view());
}

/// An untracked view of a strided mdspan whose memory is on `device`. Throws `InvalidArgument` for
/// strides that a `TensorView` does not take.
template <class T, class Extents, class Layout>
  requires(cuda::std::mdspan<T, Extents, Layout>::is_always_strided())
[[nodiscard]] TensorView<T> from_mdspan(Device device,
                                        const cuda::std::mdspan<T, Extents, Layout>& span) {
  std::array<std::int64_t, Extents::rank()> extents{};
  std::array<std::int64_t, Extents::rank()> strides{};
  if constexpr (Extents::rank() > 0) {
    for (std::size_t axis = 0; axis < Extents::rank(); ++axis) {
      extents[axis] = static_cast<std::int64_t>(span.extent(axis));
      strides[axis] = static_cast<std::int64_t>(span.stride(axis));
    }
  }
  const auto size = static_cast<std::size_t>(span.mapping().required_span_size());
  return {DeviceSpan<T>(device, span.data_handle(), size), Shape(extents), strides};
}

}  // namespace tenure
