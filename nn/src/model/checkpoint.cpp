#include <limits>

#include <tenure/internal/fail.hpp>
#include <tenure/nn/checkpoint.hpp>

#include "settings.hpp"

namespace tenure {

using namespace detail;

void Checkpoint::validate() const {
  constexpr const char* kOperation = "Checkpoint";
  model.validate();
  // The bound leaves the counts room to grow.
  constexpr std::int64_t kMaxCount = std::numeric_limits<std::int64_t>::max() / 2;
  for (const std::int64_t count :
       {progress.steps, progress.skipped_steps, progress.rows, position.epoch, position.batch}) {
    if (count < 0 || count > kMaxCount)
      fail(kOperation, count, " cannot be a count of steps, rows, epochs or batches");
  }
  if (learning_rates.empty()) fail(kOperation, "there is no learning rate");
  for (const double rate : learning_rates) require_learning_rate(kOperation, rate);

  const Weights weights = model.weights();
  for (const auto& [name, array] : optimizer_state) {
    const std::size_t dot = name.rfind('.');
    const auto owner = dot == std::string::npos ? weights.end() : weights.find(name.substr(0, dot));
    if (owner == weights.end()) fail(kOperation, name, " belongs to no parameter of the model");
    if (array.shape() != owner->second.shape()) {
      fail(kOperation, name, " is ", array.shape(), " where ", owner->second.shape(), " is wanted");
    }
  }
}

}  // namespace tenure
