// What a tidied cell means, apart from its number.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenure::detail::table {

/// The ways to say that there is no value.
struct MissingWords {
  /// The user's, as `label_key`s: more such words, and usual ones that are to be labels after all.
  std::vector<std::string> added;
  std::vector<std::string> removed;

  /// With those of flags too.
  [[nodiscard]] MissingWords with(const MissingWords& more) const;

  [[nodiscard]] bool matches_in_text(std::string_view cell) const;
  /// Also "none", "-" and the like, which among labels may be meant.
  [[nodiscard]] bool matches_in_numbers(std::string_view cell) const;

  friend bool operator==(const MissingWords&, const MissingWords&) = default;
};

/// As `key_of`, and also alike for 12 and 12.0, for 1.5 and 1,5, and for "yes" and "yes.".
std::string label_key(std::string_view cell);

}  // namespace tenure::detail::table
