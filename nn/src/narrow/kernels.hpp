#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/compiled_kernel.hpp"
#include "source.hpp"

namespace tenure::detail {

struct NarrowKernel {
  NarrowSource source;
  CompiledKernel compiled;
};

/// What keeps a model from the narrow path on any GPU.
[[nodiscard]] std::optional<std::string> obstacle_in(const Model& model);

/// A session's narrow kernels, which are compiled as they are first needed.
class NarrowKernels {
 public:
  static constexpr std::int64_t kMaxWidth = 256;
  /// For the model's inputs, and for what layers with no trained parameters give.
  static constexpr std::int64_t kMaxInputs = 512;
  /// This bounds the time to compile. Stacks and identities do not count.
  static constexpr int kMaxLayers = 32;
  /// Long before this, most weights and gradients go through memory, as on the general path.
  static constexpr std::int64_t kMaxWeights = 1 << 18;
  /// With the grids' tables. Kernels count them in an int.
  static constexpr std::int64_t kMaxParameters = 2'000'000'000;

  explicit NarrowKernels(const DeviceModel& device_model) : device_model_(device_model) {}

  /// What keeps the model from the narrow path. It compiles nothing.
  [[nodiscard]] const std::optional<std::string>& obstacle() const { return verdict().obstacle; }
  /// How many GEMMs a step may need after the kernel.
  [[nodiscard]] int gemms_left() const { return verdict().gemms_left; }
  /// For a model with no obstacle.
  const NarrowKernel& find_or_compile(const NarrowVariant& variant);

 private:
  struct Verdict {
    std::optional<std::string> obstacle;
    int gemms_left = 0;
  };
  [[nodiscard]] const Verdict& verdict() const;

  const DeviceModel& device_model_;
  mutable std::optional<Verdict> verdict_;
  std::map<NarrowVariant, NarrowKernel> kernels_;
};

}  // namespace tenure::detail
