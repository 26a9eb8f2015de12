// Errors and notes about a table. The module never prints: notes go to the caller's handler.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <tenure/internal/api.hpp>
#include <tenure/internal/paths.hpp>
#include <tenure/io/file.hpp>

namespace tenure::detail::table {

/// The `TableFlags` contradict each other, or the model's encoding.
class TENURE_INTERNAL_API FlagError : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// Receives each note or warning as one line of text, on the calling thread. It may be empty.
using NoteHandler = std::function<void(const std::string&)>;

/// Throws `FileError` with the message "file: cause".
template <class... Parts>
[[noreturn]] void fail(const std::filesystem::path& file, fmt::format_string<Parts...> cause,
                       Parts&&... parts) {
  throw FileError(text_of(file) + ": " + fmt::format(cause, std::forward<Parts>(parts)...));
}

/// A count with its noun, such as "1 row" or "3 rows".
inline std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// The first few items, as in "a, b and 3 more".
inline std::string shortened(const std::vector<std::string>& items, std::ptrdiff_t limit) {
  const std::ptrdiff_t more = std::max<std::ptrdiff_t>(std::ssize(items) - limit, 0);
  return fmt::format("{}{}", fmt::join(items.begin(), items.end() - more, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

}  // namespace tenure::detail::table
