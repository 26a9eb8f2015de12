#include "metrics.hpp"

namespace trainer {
namespace {

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.2f}%", 100 * *share) : "-";
}

Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

}  // namespace

void print_metrics(const Scores& scores, const std::vector<std::string>& classes) {
  if (scores.baseline_rmse) {
    fmt::print("baseline, always the mean: RMSE {:.5g}\n", *scores.baseline_rmse);
  }
  if (!scores.baseline_accuracy) return;
  fmt::print("baseline, always {}: accuracy {}\n", classes.at(scores.commonest_class),
             percent(scores.baseline_accuracy));
  if (scores.auc) fmt::print("AUC: {:.4f}\n", *scores.auc);
  constexpr const char* kLine = "{:>10}{:>11}{:>9}{:>8}  {}\n";
  if (!scores.per_class.empty()) fmt::print(kLine, "rows", "precision", "recall", "AUC", "class");
  for (std::size_t label = 0; label < scores.per_class.size(); ++label) {
    const ClassScores& own = scores.per_class[label];
    fmt::print(kLine, own.rows, percent(own.precision), percent(own.recall),
               own.auc ? fmt::format("{:.4f}", *own.auc) : "-", classes.at(label));
  }
}

void add_metrics(Json& object, const Scores& scores, const std::vector<std::string>& classes) {
  if (scores.baseline_rmse) object["baseline_rmse"] = *scores.baseline_rmse;
  if (!scores.baseline_accuracy) return;
  object["baseline_class"] = classes.at(scores.commonest_class);
  object["baseline_accuracy"] = *scores.baseline_accuracy;
  if (scores.auc) object["auc"] = *scores.auc;
  if (scores.unknown_class_rows > 0) object["unknown_class_rows"] = scores.unknown_class_rows;
  for (std::size_t label = 0; label < scores.per_class.size(); ++label) {
    const ClassScores& own = scores.per_class[label];
    object["per_class"].push_back({{"class", classes.at(label)},
                                   {"rows", own.rows},
                                   {"precision", or_null(own.precision)},
                                   {"recall", or_null(own.recall)},
                                   {"auc", or_null(own.auc)}});
  }
}

}  // namespace trainer
