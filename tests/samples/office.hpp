#pragma once

#include <functional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/nn/model.hpp>

#include "workshop.hpp"

namespace tenure::testing {

using Names = std::vector<std::string>;
using Cells = std::vector<Names>;

/// The bytes of a table in fixtures/tables.
std::string reported(const fs::path& name);
/// `line(row)` and a line end, for each row from 0.
std::string lines(int rows, const std::function<std::string(int)>& line);

/// A header and 120 rows: Customer ID, age, income, city, comment, joined, price and churn. The
/// last two follow from age, income and city.
Cells customers();

std::string as_text(const Cells& cells, const std::string& separator = ",",
                    const std::string& line_end = "\n");
/// With `change(cell)` in place of each cell of that column below the header.
Cells with_column(Cells cells, std::size_t column,
                  const std::function<std::string(std::string)>& change);
Cells with_cell(Cells cells, std::size_t line, std::size_t column, const std::string& text);

/// A folder with those rows as clean.csv.
class Office : public Workshop {
 public:
  Office();

  /// Fails the test unless the trainer succeeds.
  Outcome succeed(const std::string& words) const;
  /// Trains "m" briefly on a file of these bytes, to tell churn unless the flags have a target.
  [[nodiscard]] Outcome train_on(const std::string& bytes, const std::string& flags = "") const;
  /// The same, which must succeed.
  [[nodiscard]] Model model_from(const std::string& bytes, const std::string& flags = "") const;
  [[nodiscard]] Outcome predict_on(const std::string& bytes, const std::string& flags = "") const;
  /// The result of a command, which must succeed, with --json.
  nlohmann::json json_from(const std::string& words) const;
};

}  // namespace tenure::testing
