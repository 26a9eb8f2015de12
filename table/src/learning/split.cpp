#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_set>

#include <tenure/internal/table/split.hpp>
#include <tenure/nn/dataset.hpp>

#include "reading/number_style.hpp"
#include "reading/text.hpp"

namespace tenure::detail::table {

RowSet rows_with_target(const Table& table, std::size_t target, bool classifies,
                        const MissingWords& missing) {
  bool has_words = false;
  table.visit(target, [&](std::int64_t /*row*/, std::string_view cell) {
    has_words =
        has_words || (classifies && !missing.matches_in_numbers(cell) && !read_number(cell));
  });
  RowSet rows(table.rows());
  table.visit(target, [&](std::int64_t row, std::string_view cell) {
    rows[row] = !(has_words ? missing.matches_in_text(cell) : missing.matches_in_numbers(cell));
  });
  if (std::ranges::count(rows, true) == 0) {
    table.fail_at(0, target, "the target is missing, here and in every row");
  }
  return rows;
}

void note_rows_without_target(const Table& table, std::size_t target, const RowSet& rows_with) {
  FirstCell first;
  table.visit(target, [&](std::int64_t row, std::string_view cell) {
    if (!rows_with[row]) first.set_if_first(row, cell);
  });
  if (!first) return;
  table.note("{}: {} left out for having no target, such as {} in {}", text_of(table.file()),
             counted(std::ranges::count(rows_with, false), "row"), in_quotes(first.cell),
             table.location_of(first.row, target));
}

Split::Split(const RowSet& rows, double share, std::uint64_t seed)
    : training(rows), validation(rows.size()) {
  const std::int64_t total = std::ranges::count(rows, true);
  const std::int64_t count =
      std::min<std::int64_t>(std::llround(share * static_cast<double>(total)), total - 1);
  if (count <= 0) return;
  RowSet is_held(total);
  const std::vector<std::int64_t> order = random_order(total, seed);
  for (const std::int64_t index : std::span(order).first(count)) is_held[index] = true;
  for (std::size_t row = 0, index = 0; row < rows.size(); ++row) {
    if (!rows[row] || !is_held[index++]) continue;
    training[row] = false;
    validation[row] = true;
  }
}

void Split::keep_rare_classes(const Table& table, std::size_t target) {
  std::unordered_set<std::string_view> spellings;
  std::unordered_set<std::string> keys;
  const auto is_new = [&](std::string_view cell) {
    return spellings.insert(cell).second && keys.insert(label_key(cell)).second;
  };
  table.visit(target, [&](std::int64_t row, std::string_view cell) {
    if (training[row]) is_new(cell);
  });
  table.visit(target, [&](std::int64_t row, std::string_view cell) {
    if (!validation[row] || !is_new(cell)) return;
    validation[row] = false;
    training[row] = true;
  });
}

}  // namespace tenure::detail::table
