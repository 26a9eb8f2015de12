#pragma once

#include <cstdint>
#include <optional>

#include "plan.hpp"

namespace tenure {

/// What the files of `Session` share: its state, and the checks on its arguments.
struct Session::State {
  State(const Model& model, const MemoryPool& pool, const Stream& stream,
        const SessionOptions& options);

  /// Throws if the session cannot train.
  detail::Updater& updater(const char* operation);
  /// Ends every `ForwardPass` made so far.
  void note_new_weights() noexcept;
  [[nodiscard]] bool uses_cross_entropy() const;

  /// The shape of the outputs for so many rows of the inputs. Throws if the model cannot take
  /// those.
  [[nodiscard]] Shape check_inputs(const char* operation, const TensorIn& inputs,
                                   std::optional<std::int64_t> rows = std::nullopt) const;
  void check_floats(const char* operation, const char* name, const TensorIn& view,
                    const Shape& shape) const;
  /// The key of the plan for some rows of the data. Throws if they do not suit the model.
  [[nodiscard]] detail::PlanKey check_batch(const char* operation, detail::Purpose purpose,
                                            const Dataset& data, std::int64_t rows) const;

  detail::Mount mount;
  std::optional<std::int64_t> fixed_batch_size;
  /// The general path takes so many at a time, which bounds its memory.
  std::int64_t inference_rows;
  detail::PlanCache plans;
  /// For `Session::update`.
  std::optional<detail::Program> update;
  DataPosition position;
  /// No two sets of weights in a process have the same.
  std::uint64_t weights_stamp = 0;

 private:
  void check_device(const char* operation, const char* name, const TensorIn& view) const;
};

}  // namespace tenure
