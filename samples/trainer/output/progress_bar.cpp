#include "progress_bar.hpp"

#include <cmath>
#include <iostream>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

namespace trainer {
namespace {

constexpr int kCells = 30;
constexpr const char* kWipeLine = "\r\x1B[K";

}  // namespace

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), is_shown_(::isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (is_shown_) std::cerr << kWipeLine;
}

void ProgressBar::draw(double done, double loss) const {
  if (!is_shown_) return;
  const std::string filled(static_cast<std::size_t>(done * kCells), '#');
  std::cerr << fmt::format("{}{} [{:<{}}] {:3.0f}%{}", kWipeLine, label_, filled, kCells,
                           100 * done, std::isnan(loss) ? "" : fmt::format("  loss {:.5g}", loss));
}

}  // namespace trainer
