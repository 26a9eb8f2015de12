// The trainer's errors and progress notes. Results are in report.hpp.
#pragma once

#include <iostream>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <tenure/internal/table/messages.hpp>

namespace trainer {

using tenure::detail::table::counted;
using tenure::detail::table::fail;

/// Prints a line on stderr.
inline void print_note(const std::string& line) { std::cerr << line + '\n'; }

template <class... Parts>
void note(fmt::format_string<Parts...> text, Parts&&... parts) {
  print_note(fmt::format(text, std::forward<Parts>(parts)...));
}

}  // namespace trainer
