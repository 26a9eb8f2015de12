#include "report.hpp"

#include "confusion.hpp"
#include "metrics.hpp"
#include "print_json.hpp"

namespace trainer {
namespace {

bool shows_confusion(const Report& report) {
  return !report.scores.confusion.empty() && !report.training;
}

Json json_of(const Report& report) {
  Json object{{"device", report.device.id()},
              {"device_name", report.device.name()},
              {"data", report.data},
              {"rows", report.rows},
              {"objective", name_of(report.loss)},
              {"loss", report.scores.evaluation.loss}};
  if (report.scores.evaluation.accuracy) object["accuracy"] = *report.scores.evaluation.accuracy;
  if (report.scores.rmse) object["rmse"] = *report.scores.rmse;
  if (report.scores.r_squared) object["r2"] = *report.scores.r_squared;
  if (shows_confusion(report)) add_confusion(object, report.scores, report.classes);
  if (const auto& training = report.training) {
    object["epochs"] = training->epochs;
    object["steps"] = training->progress.steps;
    object["skipped_steps"] = training->progress.skipped_steps;
    object["seconds"] = training->seconds;
    object["ranks"] = training->ranks;
    object["model"] = training->model.string();
  }
  add_metrics(object, report.scores, report.classes);
  return object;
}

}  // namespace

std::string summary(const tenure::Evaluation& evaluation) {
  std::string text = fmt::format("loss {:.5g}", evaluation.loss);
  if (evaluation.accuracy) text += fmt::format(", accuracy {:.2f}%", 100 * *evaluation.accuracy);
  return text;
}

void print(const Report& report, bool as_json) {
  if (as_json) {
    print_json(json_of(report));
    return;
  }
  fmt::print("device: {} ({})\n", report.device.id(), report.device.name());
  if (const auto& training = report.training) {
    fmt::print("trained: {} steps in {:.2f} s\nsaved: {}\n", training->progress.steps,
               training->seconds, training->model.string());
  }
  const Scores& scores = report.scores;
  fmt::print("{} data, {} rows: {} {}{}{}\n", report.data, report.rows, name_of(report.loss),
             summary(scores.evaluation),
             scores.rmse ? fmt::format(", RMSE {:.5g}", *scores.rmse) : "",
             scores.r_squared ? fmt::format(", R² {:.4f}", *scores.r_squared) : "");
  if (shows_confusion(report)) print_confusion(scores, report.classes);
  if (report.shows_metrics) print_metrics(scores, report.classes);
}

}  // namespace trainer
