#pragma once

#include <tenure/nn/session.hpp>

#include "device_weights.hpp"
#include "program.hpp"
#include "update_kernels.hpp"

namespace tenure::detail {

/// An optimizer's state on the device, and the launches that use it.
class Updater {
 public:
  /// Throws if a setting is out of range.
  Updater(const Optimizer& optimizer, const DeviceWeights& weights, const MemoryPool& pool,
          const Stream& stream);

  /// Queues the decision whether a step with this mean loss counts. Part of a program's launch.
  void decide(const float* loss, std::int64_t rows, const Stream& stream);
  /// Adds the update, which must follow the decision and every gradient.
  void add_update(Program& program, const DeviceWeights& weights);

  [[nodiscard]] Guard<StepState> use_on(const Stream& stream) { return state_.use_on(stream); }
  void set_learning_rate(double rate, const Stream& stream);
  /// Blocks.
  [[nodiscard]] Progress progress() const { return state_.read_to_vec().front().progress; }

 private:
  Optimizer optimizer_;
  PoolPtr<StepState> state_;
  PoolPtr<double> learning_rate_;
  /// Adam's means, then its squares.
  PoolPtr<float> moments_;
};

}  // namespace tenure::detail
