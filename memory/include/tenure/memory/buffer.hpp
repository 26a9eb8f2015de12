// The operations that owners and views share, and the views themselves.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <ostream>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/memory/detail/region.hpp>
#include <tenure/memory/element.hpp>
#include <tenure/memory/guard.hpp>

namespace tenure {

template <TriviallyCopyable T, MemoryKind Kind>
class Buffer;
template <TriviallyCopyable T, MemoryKind Kind>
class Slice;

/// An owner or view of exactly `T` that may be written through.
template <class B, class T>
concept WritableBufferOf =
    !std::is_const_v<std::remove_reference_t<B>> &&
    (std::derived_from<std::remove_cvref_t<B>, Buffer<T, MemoryKind::device>> ||
     std::derived_from<std::remove_cvref_t<B>, Buffer<T, MemoryKind::pinned>>);

namespace detail {

/// What only owners derive from.
struct OwnerTag {};

/// An owner of `Kind` whose elements a view of `T` may show.
template <class X, class T, MemoryKind Kind>
concept OwnerFor =
    std::derived_from<std::remove_cvref_t<X>, OwnerTag> &&
    std::derived_from<std::remove_cvref_t<X>, Buffer<std::remove_const_t<T>, Kind>> &&
    (std::is_const_v<T> || !std::is_const_v<std::remove_reference_t<X>>);

/// Stands for ordinary host memory in an overload that is deleted. Compilers print its name.
template <class T>
struct AsyncCopyNeedsPinnedMemoryUseHostPinnedPtr {
  template <std::convertible_to<std::span<const T>> Range>
  AsyncCopyNeedsPinnedMemoryUseHostPinnedPtr(Range&& /*range*/) {}
};

}  // namespace detail

/// An array of `T` in device or pinned memory: the base of every owner and view.
///
/// Copies, reads and fills that take no stream block: they wait for the work queued on the buffers
/// involved, and are complete when they return. Copies return the element count, and throw
/// `InvalidArgument`, having written nothing, if sizes disagree or ranges overlap.
template <TriviallyCopyable T, MemoryKind Kind>
class Buffer {
  static constexpr bool kWritable = !std::is_const_v<T>;
  using Byte = std::conditional_t<kWritable, std::byte, const std::byte>;
  static constexpr bool kIsBytes = std::same_as<const T, const std::byte> ||
                                   std::same_as<const T, const char> ||
                                   std::same_as<const T, const unsigned char>;
  using Pageable = detail::AsyncCopyNeedsPinnedMemoryUseHostPinnedPtr<std::remove_const_t<T>>;

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;

  [[nodiscard]] std::size_t size() const noexcept { return region_.bytes / sizeof(T); }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return region_.bytes; }
  [[nodiscard]] bool empty() const noexcept { return region_.bytes == 0; }
  [[nodiscard]] Device device() const noexcept { return region_.device; }

  /// The raw pointer. Work queued through it is not tracked; `use_on` and `read_on` track it.
  [[nodiscard]] T* get() noexcept { return reinterpret_cast<T*>(region_.data); }
  [[nodiscard]] const T* get() const noexcept { return reinterpret_cast<const T*>(region_.data); }

  /// Lends the memory to work that you queue, which may write it. It throws
  /// `InvalidArgument` unless the stream is on the buffer's device; pinned memory serves every GPU.
  Guard<T> use_on(const Stream& stream)
    requires kWritable
  {
    return detail::Inside::make<Guard<T>>(region_, stream);
  }
  /// Lends the memory for reading only, so that readers on other streams may run alongside.
  Guard<const T> read_on(const Stream& stream) const {
    return detail::Inside::make<Guard<const T>>(region_, stream);
  }

  /// Pinned memory as the host sees it, once the work queued on it has finished. Blocks. The
  /// read-only forms wait for writers alone.
  [[nodiscard]] std::span<T> span()
    requires(Kind == MemoryKind::pinned)
  {
    detail::wait_for("span", region_, kWritable ? detail::Access::write : detail::Access::read);
    return {get(), size()};
  }
  [[nodiscard]] std::span<const T> span() const
    requires(Kind == MemoryKind::pinned)
  {
    detail::wait_for("span", region_, detail::Access::read);
    return {get(), size()};
  }

  /// A tracked view of `count` elements from `offset`. Work on it is ordered with the work on
  /// whatever overlaps it. Throws `InvalidArgument` unless they fit.
  [[nodiscard]] Slice<T, Kind> slice(std::size_t offset, std::size_t count) {
    return Slice<T, Kind>(detail::slice(region_, offset, count, sizeof(T)));
  }
  [[nodiscard]] Slice<const T, Kind> slice(std::size_t offset, std::size_t count) const {
    return Slice<const T, Kind>(detail::slice(region_, offset, count, sizeof(T)));
  }
  /// A tracked view of the same memory as bytes.
  [[nodiscard]] Slice<Byte, Kind> bytes() { return Slice<Byte, Kind>(region_); }
  [[nodiscard]] Slice<const std::byte, Kind> bytes() const {
    return Slice<const std::byte, Kind>(region_);
  }

  /// A tracked view of bytes as elements of `U`. Throws `InvalidArgument` unless they are a whole
  /// number of those, and are aligned for them.
  template <TriviallyCopyable U>
    requires kIsBytes
  [[nodiscard]] auto as() {
    return view_as<std::conditional_t<kWritable, U, const U>>();
  }
  template <TriviallyCopyable U>
    requires kIsBytes
  [[nodiscard]] Slice<const U, Kind> as() const {
    return view_as<const U>();
  }

  /// Copies from any contiguous host range of the same size.
  std::size_t memcpy(std::span<const value_type> values)
    requires kWritable
  {
    return detail::copy("memcpy", on_host(values), region_, {}, sizeof(T), nullptr);
  }
  std::size_t memcpy(std::initializer_list<value_type> values)
    requires kWritable
  {
    return memcpy(std::span(values));
  }
  /// Writes `pattern` back to back, `times` times, which must fill the buffer exactly.
  std::size_t memcpy_repeat(std::span<const value_type> pattern, std::size_t times)
    requires kWritable
  {
    return detail::repeat(on_host(pattern), times, region_, sizeof(T));
  }

  /// Copies to an owner or view of the same size, on any device.
  template <WritableBufferOf<value_type> To>
  std::size_t memcpy_to(To&& to) const {
    return detail::copy("memcpy_to", region_, detail::region_of(to), {}, sizeof(T), nullptr);
  }
  /// Copies the first `count` elements, which both sides must have.
  template <WritableBufferOf<value_type> To>
  std::size_t memcpy_to(To&& to, std::size_t count) const {
    return detail::copy("memcpy_to", region_, detail::region_of(to), count, sizeof(T), nullptr);
  }
  /// Copies to any contiguous host range of the same size.
  std::size_t memcpy_to(std::span<value_type> to) const {
    return detail::copy("memcpy_to", region_, on_host(to), {}, sizeof(T), nullptr);
  }

  /// Queues a copy to a buffer of the same size. Both must be of the stream's back end. A copy
  /// from one GPU's memory to another's cannot be captured.
  template <WritableBufferOf<value_type> To>
  std::size_t memcpy_to_async(To&& to, const Stream& stream) const {
    return detail::copy("memcpy_to_async", region_, detail::region_of(to), {}, sizeof(T), &stream);
  }
  /// The same for the first `count` elements, which both sides must have.
  template <WritableBufferOf<value_type> To>
  std::size_t memcpy_to_async(To&& to, std::size_t count, const Stream& stream) const {
    return detail::copy("memcpy_to_async", region_, detail::region_of(to), count, sizeof(T),
                        &stream);
  }

  /// These copy a rectangle that starts at the first element of each side; slices start elsewhere.
  /// It must fit both sides, whose sizes may differ. This one copies from the host.
  std::size_t memcpy_2d(std::span<const value_type> values, const Copy2D& rectangle)
    requires kWritable
  {
    return detail::copy_2d("memcpy_2d", on_host(values), region_, rectangle, sizeof(T), nullptr);
  }
  /// To the host.
  std::size_t memcpy_2d_to(std::span<value_type> to, const Copy2D& rectangle) const {
    return detail::copy_2d("memcpy_2d_to", region_, on_host(to), rectangle, sizeof(T), nullptr);
  }
  /// To an owner or view, on any device.
  template <WritableBufferOf<value_type> To>
  std::size_t memcpy_2d_to(To&& to, const Copy2D& rectangle) const {
    return detail::copy_2d("memcpy_2d_to", region_, detail::region_of(to), rectangle, sizeof(T),
                           nullptr);
  }
  /// Queued, under the rules of `memcpy_to_async`.
  template <WritableBufferOf<value_type> To>
  std::size_t memcpy_2d_to_async(To&& to, const Copy2D& rectangle, const Stream& stream) const {
    return detail::copy_2d("memcpy_2d_to_async", region_, detail::region_of(to), rectangle,
                           sizeof(T), &stream);
  }

  // With pageable memory such as a std::vector's, CUDA may block or may not.
  void memcpy_to_async(Pageable, const Stream&) const = delete;               // Use pinned memory.
  void memcpy_to_async(Pageable, std::size_t, const Stream&) const = delete;  // Use pinned memory.
  void memcpy_2d_to_async(Pageable, const Copy2D&, const Stream&) const = delete;  // Use pinned.

  /// One element. Throws `InvalidArgument` if there is none at `index`.
  [[nodiscard]] auto read_value(std::size_t index = 0) const {
    if (index >= size()) detail::fail_index(index, size());
    return static_cast<value_type>(slice(index, 1).read_to_vec().front());
  }
  /// A copy of the elements on the host.
  [[nodiscard]] std::vector<value_type> read_to_vec() const { return read_to_vec(size()); }
  /// The first `count` elements. Throws `InvalidArgument` if there are fewer.
  [[nodiscard]] std::vector<value_type> read_to_vec(std::size_t count) const {
    // Sized to what exists, so that a wild count is refused by the copy, not by the allocator.
    const std::size_t available = std::min(count, size());
    if constexpr (std::is_default_constructible_v<value_type> &&
                  !std::is_same_v<value_type, bool>) {
      std::vector<value_type> values(available);
      detail::copy("read_to_vec", region_, on_host(values), count, sizeof(T), nullptr);
      return values;
    } else {
      struct alignas(T) Raw {
        std::byte bytes[sizeof(T)];
      };
      std::vector<Raw> raw(available);
      const std::span values(reinterpret_cast<value_type*>(raw.data()), available);
      detail::copy("read_to_vec", region_, on_host(values), count, sizeof(T), nullptr);
      return {values.begin(), values.end()};
    }
  }

  /// These set every element to `value`, which need not outlive the call.
  void fill(const value_type& value)
    requires kWritable
  {
    detail::fill(region_, std::as_bytes(std::span(&value, 1)), nullptr);
  }
  void fill_async(const value_type& value, const Stream& stream)
    requires kWritable
  {
    detail::fill(region_, std::as_bytes(std::span(&value, 1)), &stream);
  }

 protected:
  friend struct detail::Inside;
  [[nodiscard]] const detail::Region& region() const noexcept { return region_; }

  Buffer() noexcept = default;
  explicit Buffer(detail::Region region) noexcept : region_(std::move(region)) {}
  Buffer(const Buffer&) = default;
  Buffer(Buffer&& other) noexcept : region_(std::exchange(other.region_, {})) {}
  Buffer& operator=(const Buffer&) = default;
  Buffer& operator=(Buffer&& other) noexcept {
    region_ = std::exchange(other.region_, {});
    return *this;
  }
  ~Buffer() = default;

 private:
  template <class U>
  Slice<U, Kind> view_as() const {
    detail::require_elements(region_, sizeof(U), alignof(U));
    return Slice<U, Kind>(region_);
  }

  static detail::Region on_host(std::span<const value_type> values) {
    return detail::untracked(values.data(), values.size(), sizeof(T), Device::cpu(),
                             MemoryKind::pageable);
  }

  detail::Region region_;
};

/// A tracked view of all or part of a buffer, which keeps the memory alive.
template <TriviallyCopyable T, MemoryKind Kind>
class Slice : public Buffer<T, Kind> {
 public:
  Slice() noexcept = default;
  /// A read-only view of a writable one.
  template <class U>
    requires std::same_as<const U, T>
  Slice(const Slice<U, Kind>& other) : Buffer<T, Kind>(detail::region_of(other)) {}
  /// A view of all of an owner.
  template <detail::OwnerFor<T, Kind> X>
  Slice(X&& owner) : Buffer<T, Kind>(detail::region_of(owner)) {}

 private:
  template <TriviallyCopyable, MemoryKind>
  friend class Buffer;

  explicit Slice(detail::Region region) noexcept : Buffer<T, Kind>(std::move(region)) {}
};

/// A pointer, a length and a device: `DeviceSpan` or `PinnedSpan`.
template <TriviallyCopyable T, MemoryKind Kind>
class Span : public Buffer<T, Kind> {
 public:
  Span() noexcept = default;
  /// Untracked memory: you order its work and keep it alive. Throws `InvalidArgument` for null,
  /// unless `count` is 0.
  Span(Device device, T* data, std::size_t count)
      : Buffer<T, Kind>(detail::untracked(data, count, sizeof(T), device, Kind)) {}
  /// All of an owner, whose tracking it keeps, as a slice does.
  template <detail::OwnerFor<T, Kind> X>
  Span(X&& owner) : Buffer<T, Kind>(detail::region_of(owner)) {}
  /// The same for a slice.
  template <class U>
    requires(std::same_as<U, T> || std::same_as<const U, T>)
  explicit Span(const Slice<U, Kind>& slice) : Buffer<T, Kind>(detail::region_of(slice)) {}
  /// A read-only span of a writable one.
  template <class U>
    requires(std::same_as<const U, T> && !std::same_as<U, T>)
  Span(const Span<U, Kind>& other) : Buffer<T, Kind>(detail::region_of(other)) {}
};

template <class T>
using DeviceSlice = Slice<T, MemoryKind::device>;
template <class T>
using PinnedSlice = Slice<T, MemoryKind::pinned>;
template <class T>
using DeviceSpan = Span<T, MemoryKind::device>;
template <class T>
using PinnedSpan = Span<T, MemoryKind::pinned>;

/// Prints the size, the place and, if `T` can be printed, the first elements. Blocks.
template <class T, MemoryKind Kind>
std::ostream& operator<<(std::ostream& out, const Buffer<T, Kind>& buffer) {
  out << buffer.size() << " x " << sizeof(T) << " bytes"
      << (Kind == MemoryKind::pinned ? " pinned for " : " on ") << buffer.device();
  if constexpr (!std::is_pointer_v<T> && requires(const T& value) { out << value; }) {
    constexpr std::size_t kShown = 8;
    const char* separator = "";
    out << " [";
    for (const auto& value : buffer.read_to_vec(std::min(buffer.size(), kShown))) {
      out << std::exchange(separator, ", ");
      if constexpr (std::is_integral_v<T>) {
        out << +value;  // One-byte integers print as numbers.
      } else {
        out << value;
      }
    }
    out << (buffer.size() > kShown ? ", ...]" : "]");
  }
  return out;
}

}  // namespace tenure
