#include "report.hpp"

#include "print_json.hpp"

namespace trainer {
namespace {

Json json_of(const Report& report) {
  Json object{{"device", report.device.id()},
              {"device_name", report.device.name()},
              {"data", report.data},
              {"rows", report.rows},
              {"objective", name_of(report.loss)},
              {"loss", report.evaluation.loss}};
  if (report.evaluation.accuracy) object["accuracy"] = *report.evaluation.accuracy;
  if (const auto& training = report.training) {
    object["epochs"] = training->epochs;
    object["steps"] = training->progress.steps;
    object["skipped_steps"] = training->progress.skipped_steps;
    object["seconds"] = training->seconds;
    object["model"] = training->model.string();
  }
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
  fmt::print("{} data, {} rows: {} {}\n", report.data, report.rows, name_of(report.loss),
             summary(report.evaluation));
}

}  // namespace trainer
