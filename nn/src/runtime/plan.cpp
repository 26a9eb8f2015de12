#include "plan.hpp"

#include <stdexcept>

#include "general_plan.hpp"
#include "narrow/narrow_plan.hpp"
#include "path_choice.hpp"
#include "second_order/second_order_plan.hpp"
#include "small/small_plan.hpp"

namespace tenure::detail {
namespace {

[[noreturn]] void wrong_purpose() { throw std::logic_error("Session: a plan has another purpose"); }

}  // namespace

std::shared_ptr<Plan> make_plan(DeviceModel& device_model, const PlanKey& key,
                                const std::shared_ptr<PlanFamily>& family) {
  if (key.purpose == Purpose::second_order)
    return std::make_shared<SecondOrderPlan>(device_model, key, family);
  const bool is_step = key.purpose == Purpose::step;
  const Path path = choose_path(device_model, key.shard.rows, is_step, key.has_weights);
  if (path == Path::small_batch) return std::make_shared<SmallPlan>(device_model, key, family);
  const bool needs_loss_launches =
      key.purpose == Purpose::evaluate ||
      (is_step && !fused_loss(device_model.objective, key.shard.rows, device_model.outputs));
  if (path == Path::narrow && !needs_loss_launches)
    return std::make_shared<NarrowPlan>(device_model, key, family);
  return std::make_shared<GeneralPlan>(device_model, key, family, path);
}

void Plan::run(const BatchRows& /*rows*/) { wrong_purpose(); }
void Plan::add_score_to(BatchScore& /*score*/) const { wrong_purpose(); }
void Plan::forward(const BatchRows& /*rows*/, const TensorOut& /*outputs*/) { wrong_purpose(); }
void Plan::backward(const TensorIn& /*gradient*/, const BackwardOptions& /*options*/) {
  wrong_purpose();
}
void Plan::input_gradient(const BatchRows& /*rows*/, const TensorIn& /*gradient*/,
                          const TensorOut& /*result*/) {
  wrong_purpose();
}
void Plan::input_gradient_backward(const BatchRows& /*rows*/, const TensorIn& /*output_gradient*/,
                                   const TensorIn& /*gradient*/,
                                   const SecondOrderOptions& /*options*/) {
  wrong_purpose();
}

}  // namespace tenure::detail
