#include "office.hpp"

#include <array>

#include <fmt/ranges.h>

#include <tenure/io/entity.hpp>

#include "support/testing.hpp"

namespace tenure::testing {

std::string reported(const fs::path& name) { return read_file(fixture("tables" / name)); }

std::string lines(int rows, const std::function<std::string(int)>& line) {
  std::string text;
  for (int row = 0; row < rows; ++row) text += line(row) + '\n';
  return text;
}

Cells customers() {
  constexpr std::array kCities{"Köln", "Paris", "New York"};
  const std::vector<float> draws = random_floats(240, 9, 0, 1);
  Cells cells{{"Customer ID", "age", "income", "city", "comment", "joined", "price", "churn"}};
  for (std::size_t row = 0; row < 120; ++row) {
    const int age = 18 + static_cast<int>(60 * draws[2 * row]);
    const double income = (9000 * draws[(2 * row) + 1]) - 1500;
    const double price = 200'000 + (1000.0 * age) + (5 * income) + (row % 3 == 1 ? 30'000 : 0);
    cells.push_back({fmt::format("C{:04}", row), std::to_string(age), fmt::format("{:.2f}", income),
                     kCities.at(row % 3), fmt::format("called {} times", row),
                     fmt::format("2024-{:02}-{:02}", 1 + (row % 12), 1 + (row % 5)),
                     fmt::format("{:.0f}", price), price > 270'000 ? "yes" : "no"});
  }
  return cells;
}

std::string as_text(const Cells& cells, const std::string& separator, const std::string& line_end) {
  std::string text;
  for (const auto& row : cells) text += fmt::format("{}{}", fmt::join(row, separator), line_end);
  return text;
}

Cells with_column(Cells cells, std::size_t column,
                  const std::function<std::string(std::string)>& change) {
  for (std::size_t row = 1; row < cells.size(); ++row)
    cells[row].at(column) = change(cells[row][column]);
  return cells;
}

Cells with_cell(Cells cells, std::size_t line, std::size_t column, const std::string& text) {
  cells.at(line - 1).at(column) = text;
  return cells;
}

Office::Office() { write("clean.csv", as_text(customers())); }

Outcome Office::succeed(const std::string& words) const {
  Outcome outcome = tenure(words);
  BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, words << ": " << outcome.err);
  return outcome;
}

Outcome Office::train_on(const std::string& bytes, const std::string& flags) const {
  write("t.csv", bytes);
  return tenure(fmt::format("train --data t.csv --out m --hidden 4 --epochs 1 --device cpu {}{}",
                            flags.starts_with("--target") ? "" : "--target churn ", flags));
}

Model Office::model_from(const std::string& bytes, const std::string& flags) const {
  const Outcome outcome = train_on(bytes, flags);
  BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return load_entity(path() / "m");
}

Outcome Office::predict_on(const std::string& bytes, const std::string& flags) const {
  write("new.csv", bytes);
  return tenure("predict m --data new.csv " + flags);
}

nlohmann::json Office::json_from(const std::string& words) const {
  return nlohmann::json::parse(succeed(words + " --json").out);
}

}  // namespace tenure::testing
