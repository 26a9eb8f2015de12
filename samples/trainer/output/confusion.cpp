#include "confusion.hpp"

#include <algorithm>
#include <span>

namespace trainer {
namespace {

std::vector<std::vector<std::int64_t>> matrix_of(const Scores& scores, std::size_t classes) {
  std::vector matrix(classes, std::vector<std::int64_t>(classes));
  for (const auto& [pair, count] : scores.confusion) matrix.at(pair.first).at(pair.second) = count;
  return matrix;
}

/// The length of UTF-8 text in characters, not bytes.
std::size_t length_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void print_mistakes(const Scores& scores, const std::vector<std::string>& classes) {
  constexpr std::size_t kShown = 20;
  std::vector<std::pair<std::pair<std::int64_t, std::int64_t>, std::int64_t>> mistakes(
      scores.confusion.begin(), scores.confusion.end());
  std::erase_if(mistakes, [](const auto& cell) { return cell.first.first == cell.first.second; });
  std::ranges::sort(mistakes, {},
                    [](const auto& cell) { return std::pair(-cell.second, cell.first); });
  if (!mistakes.empty()) fmt::print("the commonest confusions:\n");
  for (const auto& [pair, count] : std::span(mistakes).first(std::min(mistakes.size(), kShown))) {
    fmt::print("{:>10}  {} taken for {}\n", count, classes.at(pair.first), classes.at(pair.second));
  }
}

}  // namespace

void print_confusion(const Scores& scores, const std::vector<std::string>& classes) {
  constexpr std::size_t kMostInMatrix = 30;
  if (classes.size() > kMostInMatrix) {
    print_mistakes(scores, classes);
    return;
  }
  const auto matrix = matrix_of(scores, classes.size());
  std::size_t label_width = 0;
  std::vector<std::size_t> widths;
  for (std::size_t column = 0; column < classes.size(); ++column) {
    std::size_t& width = widths.emplace_back(length_of(classes[column]));
    label_width = std::max(label_width, width);
    for (const auto& row : matrix) width = std::max(width, fmt::formatted_size("{}", row[column]));
  }
  const auto print_line = [&](const std::string& label, const auto& cells) {
    fmt::print("  {:<{}}", label, label_width);
    for (std::size_t column = 0; column < widths.size(); ++column) {
      fmt::print("  {:>{}}", cells[column], widths[column]);
    }
    fmt::print("\n");
  };
  fmt::print("confusion matrix, with a row for each true class and a column for each answer:\n");
  print_line("", classes);
  for (std::size_t row = 0; row < classes.size(); ++row) print_line(classes[row], matrix[row]);
}

void add_confusion(Json& object, const Scores& scores, const std::vector<std::string>& classes) {
  if (classes.size() > 1000) return;
  object["classes"] = classes;
  object["confusion"] = matrix_of(scores, classes.size());
}

}  // namespace trainer
