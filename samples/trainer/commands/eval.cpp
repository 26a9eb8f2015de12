#include "commands.hpp"
#include "output/report.hpp"
#include "training/sources.hpp"

namespace trainer {

void eval(const EvalFlags& flags, tenure::Device device) {
  Inference inference(flags.model, flags.source);
  const tenure::Model& model = inference.model;
  const Examples examples = inference.read_examples();
  const auto task = Task::of(model);
  const LossKind loss = flags.loss.value_or(task ? task->loss : examples.default_loss(model));
  examples.require_fit(model, loss);
  print({.device = device,
         .loss = loss,
         .data = inference.set,
         .rows = examples.rows(),
         .scores = score(model, examples, loss, device),
         .classes = class_names(model, inference.encoding)},
        flags.json);
}

}  // namespace trainer
