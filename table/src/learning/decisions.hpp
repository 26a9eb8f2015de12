// What was decided about each column, and the telling of it.
#pragma once

#include <optional>
#include <span>

#include <tenure/internal/table/encoding.hpp>

#include "verdict.hpp"

namespace tenure::detail::table {

struct Decision {
  Verdict verdict = Verdict::ignored;
  bool was_asked = false;
  Column column;
  /// Unless it is ignored.
  std::optional<Survey> survey;
  /// Of numbers.
  std::optional<Moments> moments;

  [[nodiscard]] bool is_used() const {
    return verdict == Verdict::number || verdict == Verdict::category;
  }
};

/// In notes. There is a decision for each column.
void tell_decisions(const Table& table, std::span<const Decision> decisions, std::size_t target);

}  // namespace tenure::detail::table
