// How `launch` turns owners and views into the arguments of a kernel or a host function.
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <tenure/memory/buffer.hpp>
#include <tenure/memory/error.hpp>

namespace tenure::detail {

/// An owner, a tensor, or a view of either.
template <class X>
concept Memory = requires(X& memory, const Stream& stream) {
  memory.get();
  memory.read_on(stream);
};

template <class X>
concept GuardOfAny =
    requires(const std::remove_cvref_t<X>& guard) { []<class T>(const Guard<T>&) {}(guard); };

/// A parameter such as `std::span<T>` or `cuda::std::span<T>`.
template <class P>
concept SpanParameter = std::constructible_from<P, typename P::element_type*, std::size_t> &&
                        requires(P span) { span.size_bytes(); };

/// The address, as the pointer that a parameter wants.
template <class To, class From>
To* pointer_as(From* data) noexcept {
  static_assert(std::is_const_v<To> || !std::is_const_v<From>,
                "launch: a read-only argument needs a parameter that points to const");
  static_assert(std::is_void_v<To> || std::same_as<OwnElement<To>, OwnElement<From>>,
                "launch: an argument's elements are not of the type that its parameter points to");
  return reinterpret_cast<To*>(data);
}

/// Holds the leases of one launch's arguments.
class Arguments {
 public:
  /// `is_for_host` says that they go to a host function.
  Arguments(const Stream& stream, bool is_for_host)
      : leases_("launch", stream), needs_pinned_(is_for_host && stream.device().is_cuda()) {}

  template <class... Parameters, class... Given>
  std::tuple<std::decay_t<Parameters>...> convert(Given&&... given) {
    static_assert(sizeof...(Parameters) == sizeof...(Given),
                  "launch: the number of arguments is not that of the parameters");
    return {pass<std::decay_t<Parameters>>(std::forward<Given>(given))...};
  }

 private:
  template <class Parameter, class Given>
  Parameter pass(Given&& given) {
    if constexpr (GuardOfAny<Given> && std::is_pointer_v<Parameter>) {
      return pointer_as<std::remove_pointer_t<Parameter>>(given.data());
    } else if constexpr (!Memory<Given>) {
      return std::forward<Given>(given);
    } else if constexpr (SpanParameter<Parameter>) {
      static_assert(requires { given.size_bytes(); }, "launch: pass a tensor's flat() for a span");
      return Parameter(lend<typename Parameter::element_type>(given), given.size());
    } else {
      static_assert(std::is_pointer_v<Parameter>,
                    "launch: an owner or a view needs a parameter that is a pointer or a span");
      return lend<std::remove_pointer_t<Parameter>>(given);
    }
  }

  template <class Element, class Given>
  Element* lend(Given& memory) {
    const Region& region = region_of(memory);
    if (needs_pinned_ && region.kind == MemoryKind::device && region.bytes > 0) {
      throw InvalidArgument("launch: a host function on a GPU's stream takes only pinned memory");
    }
    leases_.add(region, std::is_const_v<Element> ? Access::read : Access::write);
    return pointer_as<Element>(memory.get());
  }

  LeaseSet leases_;
  bool needs_pinned_;
};

}  // namespace tenure::detail
