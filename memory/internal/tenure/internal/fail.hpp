#pragma once

#include <array>
#include <sstream>
#include <string>
#include <string_view>

#include <tenure/memory/error.hpp>

namespace tenure::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // Or a full heap would cut the text short.
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

/// Throws "operation: cause", with the cause printed from its parts.
template <class Exception = InvalidArgument, class Operation, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Operation& operation,
                                                 const Parts&... cause) {
  throw Exception(text(operation, ": ", cause...));
}

/// For `name_of`. A cast can make an enum that has no name.
template <class Enum, std::size_t kCount>
std::string_view name_among(const std::array<const char*, kCount>& names, Enum value,
                            const char* noun) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= kCount) fail("name_of", index, " is not ", noun);
  return names[index];
}

}  // namespace tenure::detail
