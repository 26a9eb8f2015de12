#include "plot.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace trainer {
namespace {

constexpr double kPanelWidth = 480;
constexpr double kPanelHeight = 340;
// The edges of the plot area within a panel.
constexpr double kLeft = 76;
constexpr double kRight = 460;
constexpr double kTop = 48;
constexpr double kBottom = 292;
// These two colours stay distinct for colour-blind readers.
constexpr const char* kTrainingColour = "#0072b2";
constexpr const char* kHeldOutColour = "#d55e00";

struct Series {
  std::string name;
  const char* colour;
  std::vector<std::pair<double, double>> points;

  void add(std::int64_t epoch, double value) {
    if (std::isfinite(value)) points.emplace_back(static_cast<double>(epoch), value);
  }
};

/// An axis that begins and ends at round numbers or, if it is logarithmic, at powers of ten.
class Axis {
 public:
  Axis(double least, double most, double least_step, bool is_logarithmic)
      : is_logarithmic_(is_logarithmic) {
    least = scaled(least);
    most = scaled(most);
    const double span =
        most - least > 1e-6 * std::abs(most) ? most - least : std::abs(most) + (most == 0 ? 1 : 0);
    const double power = std::pow(10, std::floor(std::log10(span / 6)));
    const double rough = span / 6 / power;
    step_ = std::max(least_step, power * (rough > 5 ? 10 : rough > 2 ? 5 : 2));
    first_ = std::floor(least / step_);
    steps_ = std::max(static_cast<int>(std::ceil(most / step_) - first_), 1);
  }

  /// A value's position along the axis, from 0 to 1.
  [[nodiscard]] double place_of(double value) const {
    return ((scaled(value) / step_) - first_) / steps_;
  }
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int index = 0; index <= steps_; ++index) {
      const double tick = (first_ + index) * step_;
      values.push_back(is_logarithmic_ ? std::pow(10, tick) : tick);
    }
    return values;
  }

 private:
  [[nodiscard]] double scaled(double value) const {
    return is_logarithmic_ ? std::log10(value) : value;
  }

  bool is_logarithmic_;
  double step_;
  double first_;
  int steps_;
};

std::string label(double x, double y, const char* anchor, const std::string& text,
                  const char* colour = "#333") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, colour, text);
}

std::string line(double x1, double y1, double x2, double y2, const char* style) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" {}/>)"
                     "\n",
                     x1, y1, x2, y2, style);
}

std::string panel(const std::string& title, const std::vector<Series>& all, const Curves& curves) {
  std::vector<double> values;
  for (const Series& series : all) {
    for (const auto& point : series.points) values.push_back(point.second);
  }
  std::string svg = label(kLeft, 28, "start", title);
  if (values.empty()) return svg;
  const auto [least, most] = std::ranges::minmax(values);
  const bool is_logarithmic = least > 0 && most > 50 * least;
  const Axis y_axis(least, most, is_logarithmic ? 1 : 0, is_logarithmic);
  const std::int64_t last = curves.epochs.back().epoch;
  const Axis x_axis(static_cast<double>(curves.epochs.front().epoch), static_cast<double>(last), 1,
                    false);
  const auto x_of = [&](double epoch) { return std::lerp(kLeft, kRight, x_axis.place_of(epoch)); };
  const auto y_of = [&](double value) { return std::lerp(kBottom, kTop, y_axis.place_of(value)); };

  for (const double tick : y_axis.ticks()) {
    svg += line(kLeft, y_of(tick), kRight, y_of(tick), R"(stroke="#ddd")");
    svg += label(kLeft - 8, y_of(tick) + 4, "end", fmt::format("{:.6g}", tick));
  }
  for (const double tick : x_axis.ticks()) {
    svg += label(x_of(tick), kBottom + 18, "middle", fmt::format("{:.0f}", tick));
  }
  svg += label((kLeft + kRight) / 2, kBottom + 38, "middle", "epoch");
  if (curves.saved_epoch >= curves.epochs.front().epoch && curves.saved_epoch < last) {
    const double x = x_of(static_cast<double>(curves.saved_epoch));
    svg += line(x, kTop, x, kBottom, R"(stroke="#777" stroke-dasharray="4")");
    svg += label(x + 4, kTop + 14, "start", "saved", "#777");
  }

  double legend = kRight - (72 * static_cast<double>(all.size() - 1));
  for (const Series& series : all) {
    std::string points;
    for (const auto& [epoch, value] : series.points) {
      points += fmt::format("{:.1f},{:.1f} ", x_of(epoch), y_of(value));
    }
    // A single point is drawn as a line of zero length, whose round caps make a dot.
    const bool is_lone = series.points.size() == 1;
    svg += fmt::format(R"(<polyline points="{}{}" fill="none" stroke="{}" stroke-width="{}" )"
                       R"(stroke-linecap="round" stroke-linejoin="round"/>)"
                       "\n",
                       points, is_lone ? points : "", series.colour, is_lone ? 7 : 2);
    svg += label(std::exchange(legend, legend + 72), 28, "end", series.name, series.colour);
  }
  return svg;
}

}  // namespace

std::string svg_of(const Curves& curves) {
  std::vector<Series> losses{{"training", kTrainingColour}, {curves.held_out_name, kHeldOutColour}};
  Series accuracy{curves.held_out_name, kHeldOutColour};
  for (const auto& [epoch, training_loss, held_out] : curves.epochs) {
    losses.front().add(epoch, training_loss);
    if (held_out) losses.back().add(epoch, held_out->loss);
    if (held_out && held_out->accuracy) accuracy.add(epoch, 100 * *held_out->accuracy);
  }
  if (losses.back().points.empty()) losses.pop_back();

  std::string body = panel("Loss (" + curves.loss_name + ")", losses, curves);
  if (!accuracy.points.empty()) {
    body += fmt::format("<g transform=\"translate({})\">\n{}</g>\n", kPanelWidth,
                        panel("Accuracy (%)", {accuracy}, curves));
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="sans-serif" font-size="12">)"
      "\n<title>Learning curves</title>\n"
      R"(<rect width="{0}" height="{1}" fill="white"/>)"
      "\n{2}</svg>\n",
      kPanelWidth * (accuracy.points.empty() ? 1 : 2), kPanelHeight, body);
}

}  // namespace trainer
