#pragma once

#include <sstream>
#include <string>

#include <tenure/memory/error.hpp>

namespace tenure::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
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

}  // namespace tenure::detail
