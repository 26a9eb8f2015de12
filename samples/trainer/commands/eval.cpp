#include "commands.hpp"
#include "output/report.hpp"
#include "training/sources.hpp"

namespace trainer {

void eval(const EvalFlags& flags, tenure::Device device) {
  Application applied(flags.model, flags.source);
  const tenure::Model& model = applied.model;
  const Examples examples = applied.read_examples();
  const auto task = Task::of(model);
  const LossKind loss = flags.loss.value_or(task ? task->loss : examples.usual_loss(model));
  examples.require_fit(model, loss);
  print({.device = device,
         .loss = loss,
         .data = applied.set,
         .rows = examples.rows(),
         .scores = score(model, examples, loss, device),
         .classes = class_names(model, applied.encoding)},
        flags.json);
}

}  // namespace trainer
