#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include <tenure/loss/workspace.hpp>
#include <tenure/memory/graph.hpp>

#include "batch_kernels.hpp"
#include "dense.hpp"
#include "updater.hpp"

namespace tenure::detail {

/// What a session keeps on the device for every batch shape alike.
struct Mount {
  Mount(const Model& model, const MemoryPool& memory, const Stream& queue,
        const SessionOptions& settings);

  SessionOptions options;
  MemoryPool pool;
  Stream stream;
  /// For the side lane of a GPU's training graphs.
  std::optional<Stream> side;
  DeviceWeights weights;
  std::optional<Updater> updater;
  LossWorkspace workspace;
};

enum class Purpose : std::uint8_t { predict, evaluate, train };

struct PlanKey {
  Purpose purpose;
  std::int64_t rows;
  /// Whether the loss takes class labels, not float rows.
  bool keeps_labels = false;

  friend bool operator==(const PlanKey&, const PlanKey&) = default;
};

/// The buffers and launches for one purpose and batch shape, and the graph that replays them.
class Plan {
 public:
  Plan(Mount& mount, const PlanKey& key);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  [[nodiscard]] const PlanKey& key() const noexcept { return key_; }

  /// Queues the plan on some rows of checked data. `targets` is null for a prediction.
  void run(const TensorIn& inputs, const TensorIn* targets, const RowRange& range);

  /// The results of the last run.
  [[nodiscard]] const TensorView<float>& outputs() const { return traces_.back().outputs; }
  /// These two block, and are for evaluation.
  [[nodiscard]] float read_loss() const;
  [[nodiscard]] std::int64_t read_hits() const;

 private:
  TensorIn allocate_targets();
  void add_evaluation(const TensorIn& targets);
  void add_training(const TensorIn& targets);
  void stage(const TensorIn& inputs, const TensorIn* targets, const RowRange& range);

  Mount& mount_;
  PlanKey key_;
  Program program_;
  TensorView<float> inputs_;
  std::optional<TensorIn> targets_;
  StagedTargets staged_;
  std::vector<DenseTrace> traces_;
  std::optional<Loss> loss_;
  std::optional<TensorView<std::uint8_t>> hits_;
  std::optional<Graph> graph_;
};

/// The plans that were used last.
class PlanCache {
 public:
  static constexpr std::size_t kCapacity = 8;

  Plan& find_or_make(Mount& mount, const PlanKey& key);

 private:
  std::list<Plan> plans_;  // The latest first.
};

}  // namespace tenure::detail
