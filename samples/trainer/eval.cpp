#include "commands.hpp"
#include "examples.hpp"
#include "report.hpp"

namespace trainer {

void eval(const EvalFlags& flags, tenure::Device device) {
  const tenure::Model model = tenure::load_model(flags.model);
  const tenure::MnistFolder sets = locate(flags.source);
  const Examples examples(set_to_apply(sets));
  const auto task = Task::of(model);
  const LossKind loss = flags.loss.value_or(task ? task->loss : examples.usual_loss(model));
  examples.require_fit(model, loss);
  print({device, loss, sets.test ? "test" : "given", examples.rows(),
         evaluate(model, examples, loss, device)},
        flags.json);
}

}  // namespace trainer
