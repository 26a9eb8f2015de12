#include <algorithm>

#include <tenure/nn/dataset.hpp>

#include "memory/src/fail.hpp"
#include "shuffle.hpp"
#include "tensor/src/operands.hpp"

namespace tenure {
namespace {

using namespace detail;

std::vector<std::int64_t> rows_of(const RowRange& range) {
  const RowOrder order(range);
  std::vector<std::int64_t> rows(static_cast<std::size_t>(range.count));
  for (std::int64_t index = 0; index < range.count; ++index) rows[index] = order[index];
  return rows;
}

}  // namespace

Dataset::Dataset(const TensorIn& inputs, const TensorIn& targets)
    : inputs_(inputs), targets_(targets) {
  constexpr const char* kOperation = "Dataset";
  require_dtype(kOperation, "the inputs", inputs, DType::float32);
  require_rank(kOperation, "the inputs", inputs, 2);
  if (is_index(targets.dtype())) {
    require_rank(kOperation, "class labels", targets, 1);
  } else {
    require_dtype(kOperation, "targets that are not int32 or int64 labels", targets,
                  DType::float32);
    require_rank(kOperation, "float targets", targets, 2);
  }
  if (targets.shape()[0] != rows()) {
    fail(kOperation, "the inputs have ", rows(), " rows but the targets have ", targets.shape()[0]);
  }
  if (rows() == 0) fail(kOperation, "there are no rows");
}

std::int64_t Dataset::batch_count(const EpochOptions& options) const {
  if (options.batch_size <= 0) {
    fail("Dataset", "the batch size must be positive, not ", options.batch_size);
  }
  return ((rows() - 1) / options.batch_size) + 1;
}

Batch Dataset::batch(std::int64_t index, const EpochOptions& options) const {
  if (const std::int64_t count = batch_count(options); index < 0 || index >= count) {
    fail("Dataset::batch", "there is no batch ", index, " among ", count);
  }
  const std::int64_t first = index * options.batch_size;
  return {*this,
          {.first = first,
           .count = std::min(options.batch_size, rows() - first),
           .total = rows(),
           .shuffled = options.shuffle,
           .key = random_bits(options.seed, options.epoch)}};
}

std::vector<std::int64_t> Batch::source_rows() const { return rows_of(range_); }

std::vector<std::int64_t> random_order(std::int64_t count, std::uint64_t seed) {
  if (count < 0) fail("random_order", "the count must not be negative, but is ", count);
  return rows_of({0, count, count, true, random_bits(~seed, 0)});
}

}  // namespace tenure
