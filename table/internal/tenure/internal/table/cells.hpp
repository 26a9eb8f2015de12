// Missing values and labels: what a cleaned cell means, apart from its numeric value.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tenure/internal/api.hpp>

namespace tenure::detail::table {

/// The words that stand for a missing value.
struct TENURE_INTERNAL_API MissingWords {
  /// The user's changes to the built-in words, as `label_key`s: words that also stand for a missing
  /// value, and built-in ones that are to be labels instead.
  std::vector<std::string> added;
  std::vector<std::string> removed;

  /// Returns these words together with `more`, which are spelled as the user typed them.
  [[nodiscard]] MissingWords with(const MissingWords& more) const;

  /// Whether the cell stands for a missing value in a column of text.
  [[nodiscard]] bool matches_in_text(std::string_view cell) const;
  /// The same in a column of numbers, where "none" and "-" count too, and `removed` does not apply.
  [[nodiscard]] bool matches_in_numbers(std::string_view cell) const;

  friend bool operator==(const MissingWords&, const MissingWords&) = default;
};

/// The key by which labels are compared. It is `key_of`, but also equal for 12 and 12.0, for 1.5
/// and 1,5, and for "yes" and "yes.".
TENURE_INTERNAL_API std::string label_key(std::string_view cell);
/// Whether the cell says yes or no, if it is a usual way to say either.
std::optional<bool> truth_of(std::string_view cell);

/// Finds a cell's label: the one spelled so, or else the only one that is alike.
class TENURE_INTERNAL_API LabelIndex {
 public:
  /// Keeps views of the labels.
  explicit LabelIndex(const std::vector<std::string>& labels);

  /// The label's index, or -1 if the cell matches none.
  [[nodiscard]] std::int64_t find(std::string_view cell) const;

 private:
  std::unordered_map<std::string_view, std::int64_t> by_spelling_;
  std::unordered_map<std::string, std::int64_t> by_key_;
  /// The labels for no and yes, if the column is a question of those.
  std::array<std::int64_t, 2> by_truth_{-1, -1};
};

}  // namespace tenure::detail::table
