#include "progress_bar.hpp"

#include <cmath>
#include <iostream>
#include <utility>

#include <fmt/format.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

namespace trainer {
namespace {

constexpr int kCells = 30;
constexpr const char* kWipeLine = "\r\x1B[K";

bool errors_go_to_terminal() {
#ifdef _WIN32
  HANDLE errors = ::GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return ::GetConsoleMode(errors, &mode) != 0 &&
         ::SetConsoleMode(errors, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
#else
  return ::isatty(STDERR_FILENO) != 0;
#endif
}

}  // namespace

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), is_shown_(errors_go_to_terminal()) {}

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
