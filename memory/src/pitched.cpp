#include <numeric>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/round_up.hpp>
#include <tenure/memory/pitched.hpp>

#include "sizes.hpp"

namespace tenure::detail {

PitchedLayout::PitchedLayout(std::size_t row_count, std::size_t column_count,
                             std::size_t element_size)
    : rows(row_count), columns(column_count) {
  const std::size_t row_bytes = round_up(checked_bytes("PitchedPtr", columns, element_size),
                                         std::lcm(kPitchAlignment, element_size));
  checked_bytes("PitchedPtr", rows, row_bytes);
  pitch = row_bytes / element_size;
}

Copy2D PitchedLayout::from_dense(const char* operation, std::size_t size) const {
  if (size != rows * columns) {
    fail(operation, size, " elements are not ", rows, " rows of ", columns);
  }
  return {.rows = rows, .columns = columns, .to_pitch = pitch};
}

Copy2D PitchedLayout::to_dense(const char* operation, std::size_t size) const {
  Copy2D rectangle = from_dense(operation, size);
  std::swap(rectangle.from_pitch, rectangle.to_pitch);
  return rectangle;
}

std::size_t PitchedLayout::start_of(std::size_t row) const {
  if (row >= rows) fail("PitchedPtr::row", "there is no row ", row, " among ", rows);
  return row * pitch;
}

}  // namespace tenure::detail
