#pragma once

#include <cstdint>
#include <iomanip>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/fail.hpp>

#include "program.hpp"

namespace tenure::detail {

/// An input that names no entry of an `Embedding`, as a kernel found it.
struct BadEntry {
  int found = 0;
  float value = 0;
  std::int64_t row = 0;
  std::int64_t entries = 0;

  /// Keeps the first report.
  TENURE_HOST_DEVICE void report(float given, std::int64_t in_row, std::int64_t of_entries) {
    if (!raise_flag(found)) return;
    value = given;
    row = in_row;
    entries = of_entries;
  }
};

/// Where a session's kernels report such an input.
class InputCheck {
 public:
  explicit InputCheck(const ExecutionContext& context)
      : flag_(PoolPtr<BadEntry>::from_value(context.pool, {}, context.stream)) {}

  BadEntry* declare_in(Program& program) {
    program.uses(region_of(flag_), Access::write);
    is_used_ = true;
    return flag_.get();
  }

  /// Blocks, if any program uses the flag. Throws once for each report.
  void check() {
    const BadEntry bad = is_used_ ? flag_.read_value() : BadEntry{};
    if (bad.found == 0) return;
    flag_.fill({});
    fail("Embedding", "the index ", std::setprecision(9), bad.value, " in row ", bad.row,
         " of a batch is not a whole number in [0, ", bad.entries, ")");
  }

 private:
  PoolPtr<BadEntry> flag_;
  bool is_used_ = false;
};

}  // namespace tenure::detail
