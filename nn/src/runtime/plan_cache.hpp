#pragma once

#include <functional>
#include <list>
#include <memory>

#include "plan.hpp"

namespace tenure::detail {

/// The plans that were used last. Those of one purpose form a family, unless a `ForwardPass` or a
/// caller's graph needs the memory of one to itself.
class PlanCache {
 public:
  static constexpr std::size_t kCapacity = 8;

  explicit PlanCache(DeviceModel& device_model) : device_model_(device_model) {}
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;
  ~PlanCache() = default;

  /// While the result is held, no plan of its family is given again.
  std::shared_ptr<Plan> find_or_make(const PlanKey& key);
  /// For a split step's plan that a caller's graph uses, which may write to it at any later time.
  void retire(const std::shared_ptr<Plan>& plan);

 private:
  [[nodiscard]] bool is_capturing() const { return device_model_.context.stream.capturing(); }
  std::shared_ptr<PlanFamily> family_for(const PlanKey& key);
  /// Says whether it dropped any. It spares those that are held, and all during a capture, which
  /// destroying a graph might break.
  bool drop_if(const std::function<bool(const Plan&)>& is_chosen);

  DeviceModel& device_model_;
  std::list<std::shared_ptr<Plan>> plans_;  // The latest first.
};

}  // namespace tenure::detail
