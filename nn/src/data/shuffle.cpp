#include "shuffle.hpp"

#include <tenure/internal/fail.hpp>
#include <tenure/nn/dataset.hpp>

namespace tenure {
namespace {

using namespace detail;

std::vector<std::int64_t> listed(const RowRange& range) {
  const RowOrder order(range);
  std::vector<std::int64_t> rows(static_cast<std::size_t>(range.count));
  for (std::int64_t index = 0; index < range.count; ++index) rows[index] = order[index];
  return rows;
}

}  // namespace

std::vector<std::int64_t> Batch::source_rows() const { return listed(range_); }

std::vector<std::int64_t> random_order(std::int64_t count, std::uint64_t seed) {
  if (count < 0) fail("random_order", "the count must not be negative, but is ", count);
  return listed({0, count, count, true, random_bits(~seed, 0)});
}

}  // namespace tenure
