#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/memory/buffer.hpp>
#include <tenure/tensor/dtype.hpp>
#include <tenure/tensor/shape.hpp>

namespace tenure {

namespace detail {
/// The number of elements from a layout's first to its last, gaps included. Throws for the strides
/// that `TensorView` refuses.
TENURE_API std::size_t spanned_elements(const Shape& shape, std::span<const std::int64_t> strides);
TENURE_API void require_axes(const char* operation, const Shape& shape, std::size_t rank);
TENURE_API void require_element(const char* operation, DType held, DType wanted);

/// `U` is CUDA's name for the element type `T`, and is const only if `T` is.
template <class U, class T>
concept CudaNameOf =
    !std::same_as<const U, const T> && std::same_as<const OwnElement<U>, const T> &&
    (std::is_const_v<T> || !std::is_const_v<U>);

}  // namespace detail

/// A read-only view whose element type is a run-time value: the parameter type of functions that
/// accept several. Every tensor and view converts to it.
///
/// A view keeps its memory alive, and its work is ordered with the work on whatever overlaps it,
/// unless it was made from a raw pointer.
/// Making one view from another copies no elements, and queues nothing.
class TENURE_API TensorIn {
 public:
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const noexcept { return shape_.elements(); }
  [[nodiscard]] Device device() const noexcept { return region_.device; }
  /// The distance between neighbours along an axis, in elements.
  [[nodiscard]] std::int64_t stride(int axis) const;
  /// Whether the elements are row-major, with no gaps.
  [[nodiscard]] bool is_contiguous() const noexcept;

  /// `count` entries from `offset` along an axis. Throws `InvalidArgument` unless they fit.
  [[nodiscard]] TensorIn slice(int axis, std::int64_t offset, std::int64_t count) const;
  /// The same elements in another shape. Throws `InvalidArgument` unless the view is contiguous and
  /// the shape has as many elements.
  [[nodiscard]] TensorIn reshape(const Shape& shape) const;
  /// The axes in reverse order.
  [[nodiscard]] TensorIn transposed() const;

 protected:
  friend struct detail::Inside;
  /// The memory from the first element to the last.
  [[nodiscard]] const detail::Region& region() const noexcept { return region_; }

  TensorIn(detail::Region region, DType dtype, const Shape& shape,
           std::span<const std::int64_t> strides = {});

  void read_into(void* host) const;

 private:
  [[nodiscard]] detail::Stripes find_stripes() const noexcept;

  detail::Region region_;
  DType dtype_;
  Shape shape_;
  std::array<std::int64_t, Shape::kMaxRank> strides_{};
};

/// A strided view of `T`, which may be const.
template <class T>
  requires Element<std::remove_const_t<T>>
class TensorView : public TensorIn {
 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;

  /// Views an owner, a slice or a `DeviceSpan` as a tensor, which must span exactly its size.
  /// Strides are in elements, and default to row-major. Throws `InvalidArgument` unless they are
  /// positive and each axis steps over all of the faster ones, as in any slice or permutation of an
  /// array.
  template <class Memory>
    requires(WritableBufferOf<Memory, value_type> ||
             (std::is_const_v<T> &&
              std::same_as<typename std::remove_cvref_t<Memory>::value_type, value_type>))
  TensorView(Memory&& memory, const Shape& shape, std::span<const std::int64_t> strides = {})
      : TensorIn(detail::region_of(on_device(memory)), dtype_of<value_type>, shape, strides) {}

  /// An untracked view of your own memory on `device`. It checks the strides in the same way.
  TensorView(Device device, T* data, const Shape& shape, std::span<const std::int64_t> strides = {})
      : TensorView(DeviceSpan<T>(device, data, detail::spanned_elements(shape, strides)), shape,
                   strides) {}

  /// Views of pointers, owners and slices of CUDA's `__half` and `__nv_bfloat16`.
  template <detail::CudaNameOf<T> U>
  TensorView(Device device, U* data, const Shape& shape, std::span<const std::int64_t> strides = {})
      : TensorView(device, reinterpret_cast<T*>(data), shape, strides) {}
  template <class Memory>
    requires detail::CudaNameOf<std::remove_pointer_t<decltype(std::declval<Memory&>().get())>, T>
  TensorView(Memory&& memory, const Shape& shape, std::span<const std::int64_t> strides = {})
      : TensorIn(detail::region_of(on_device(memory)), dtype_of<value_type>, shape, strides) {}

  /// A read-only view of a writable one.
  template <class U>
    requires std::same_as<const U, T>
  TensorView(const TensorView<U>& other) : TensorIn(other) {}

  /// Converts a `TensorIn` to a typed view. Throws `InvalidArgument` unless it holds `T`.
  [[nodiscard]] static TensorView checked(const TensorIn& erased)
    requires std::is_const_v<T>
  {
    detail::require_element("TensorView", erased.dtype(), dtype_of<value_type>);
    return TensorView(erased);
  }

  /// Itself, so that generic code can treat tensors and views alike.
  [[nodiscard]] TensorView view() const { return *this; }
  /// As in `TensorIn`, but the results keep the element type.
  [[nodiscard]] TensorView slice(int axis, std::int64_t offset, std::int64_t count) const {
    return TensorView(TensorIn::slice(axis, offset, count));
  }
  [[nodiscard]] TensorView reshape(const Shape& shape) const {
    return TensorView(TensorIn::reshape(shape));
  }
  [[nodiscard]] TensorView transposed() const { return TensorView(TensorIn::transposed()); }

  /// A raw pointer to the first element. Work queued through it is not tracked; `use_on` and
  /// `read_on` track it.
  [[nodiscard]] T* get() const noexcept { return reinterpret_cast<T*>(region().data); }
  /// Guards, as on a buffer. A guard's size spans from the first element to the last, but it tracks
  /// only the view's own elements, not the gaps between them.
  Guard<T> use_on(const Stream& stream) const
    requires(!std::is_const_v<T>)
  {
    return detail::Inside::make<Guard<T>>(region(), stream);
  }
  Guard<const T> read_on(const Stream& stream) const {
    return detail::Inside::make<Guard<const T>>(region(), stream);
  }

  /// The elements in row-major order. Blocks.
  [[nodiscard]] std::vector<value_type> read_to_vec() const {
    std::vector<value_type> values(static_cast<std::size_t>(size()));
    read_into(values.data());
    return values;
  }

 private:
  explicit TensorView(TensorIn erased) : TensorIn(std::move(erased)) {}

  template <class U>
  static const auto& on_device(const Buffer<U, MemoryKind::device>& memory) {
    return memory;
  }
};

/// A `Tensor` or a `TensorView`.
template <class X>
concept TensorLike = requires(X& tensor) {
  { tensor.view() } -> std::convertible_to<TensorIn>;
};

/// The element type of a tensor or view, without const.
template <TensorLike X>
using ValueOf = typename std::remove_cvref_t<X>::value_type;

/// A tensor that is not const, or a view whose elements are not.
template <class X>
concept WritableTensor =
    TensorLike<X> && !std::is_const_v<typename decltype(std::declval<X&>().view())::element_type>;

template <class X, class T>
concept TensorOf = TensorLike<X> && std::same_as<ValueOf<X>, T>;
template <class X, class T>
concept WritableTensorOf = WritableTensor<X> && TensorOf<X, T>;

/// The writable counterpart of `TensorIn`. Const tensors and read-only views do not convert to it.
class TensorOut : public TensorIn {
 public:
  template <WritableTensor X>
  TensorOut(X&& tensor) : TensorIn(tensor.view()) {}

  [[nodiscard]] TensorOut slice(int axis, std::int64_t offset, std::int64_t count) const {
    return TensorOut(TensorIn::slice(axis, offset, count));
  }

 private:
  explicit TensorOut(const TensorIn& erased) : TensorIn(erased) {}
};

}  // namespace tenure
