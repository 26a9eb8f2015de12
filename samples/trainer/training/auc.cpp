#include "auc.hpp"

#include <algorithm>
#include <cmath>

namespace trainer {
namespace {

/// A score for each class that rises with its probability, but does not round to 0 or 1.
std::vector<double> ranking_scores(std::span<const float> outputs, LossKind loss) {
  std::vector<double> scores(outputs.begin(), outputs.end());
  if (scores.size() == 1) return {-scores[0], scores[0]};
  if (loss != LossKind::cross_entropy) return scores;
  if (scores.size() == 2) return {scores[0] - scores[1], scores[1] - scores[0]};
  const auto best = std::ranges::max_element(scores);
  const double largest = *best;
  double others = 0;
  for (const double& score : scores) others += &score == &*best ? 0 : std::exp(score - largest);
  for (double& score : scores) score = (score - largest) - std::log1p(others);
  return scores;
}

}  // namespace

std::vector<std::optional<double>> areas_under_roc(std::span<const float> outputs,
                                                   std::span<const std::int64_t> labels,
                                                   LossKind loss) {
  const std::size_t width = outputs.size() / labels.size();
  const std::size_t classes = std::max<std::size_t>(width, 2);
  std::vector<std::optional<double>> areas(classes);
  if (!std::ranges::all_of(outputs, [](float x) { return std::isfinite(x); })) return areas;
  const auto scores_of = [&](std::size_t row) {
    return ranking_scores(outputs.subspan(row * width, width), loss);
  };

  std::vector<std::vector<double>> own(classes);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (labels[row] >= 0) own[labels[row]].push_back(scores_of(row)[labels[row]]);
  }
  std::ranges::for_each(own, std::ranges::sort);
  std::vector<double> wins(classes);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::vector<double> scores = scores_of(row);
    for (std::int64_t label = 0; label < std::ssize(scores); ++label) {
      if (label == labels[row]) continue;
      const auto below = std::ranges::lower_bound(own[label], scores[label]);
      const auto above = std::ranges::upper_bound(own[label], scores[label]);
      wins[label] +=
          static_cast<double>(own[label].end() - above) + (static_cast<double>(above - below) / 2);
    }
  }
  for (std::size_t label = 0; label < classes; ++label) {
    const std::size_t pairs = own[label].size() * (labels.size() - own[label].size());
    if (pairs > 0) areas[label] = wins[label] / static_cast<double>(pairs);
  }
  return areas;
}

}  // namespace trainer
