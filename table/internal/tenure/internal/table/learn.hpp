// Works out an `Encoding` for a table.
#pragma once

#include <cstdint>

#include <tenure/internal/table/columns.hpp>
#include <tenure/internal/table/split.hpp>

namespace tenure::detail::table {

struct LearnedEncoding {
  Encoding encoding;
  Split split;
};

/// Holds rows out, learns from the rest alone, and notes what it decided. The flags have a target.
LearnedEncoding learn_encoding(const Table& table, const TableFlags& flags, double validation,
                               std::uint64_t seed);

/// For a model that knows nothing of tables. Each column but the target and the ignored ones is an
/// input as it stands, and `classes`, unless 0, are numbered from 0.
Encoding plain_encoding(const Table& table, const TableFlags& flags, std::int64_t inputs,
                        std::int64_t classes);

/// Throws `FlagError` if the flags ask for another treatment of a column than the model has.
void require_flags_agree(const Table& table, const TableFlags& flags, const Encoding& encoding);

}  // namespace tenure::detail::table
