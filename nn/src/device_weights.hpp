#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/nn/model.hpp>
#include <tenure/nn/session_options.hpp>
#include <tenure/tensor/tensor.hpp>

#include "matrix.hpp"

namespace tenure::detail {

/// A dense layer's parameters and gradients. What it lacks, or does not train, has no data.
struct MountedDense {
  Activation activation;
  Matrix weights;
  Matrix weights_gradient;
  Matrix bias;
  Matrix bias_gradient;
};

/// A model's parameters in one flat buffer, and their gradients in another with the same layout.
/// The trained ones come first, so an optimizer sees a single array. Padding is zero, and stays so.
class DeviceWeights {
 public:
  DeviceWeights(const Model& model, const SessionOptions& options, const MemoryPool& pool,
                const Stream& stream);

  /// In the order they are applied.
  [[nodiscard]] const std::vector<MountedDense>& layers() const noexcept { return layers_; }
  [[nodiscard]] std::int64_t inputs() const { return layers_.front().weights.columns; }
  [[nodiscard]] std::int64_t outputs() const { return layers_.back().weights.rows; }

  [[nodiscard]] const TensorView<float>& values() const noexcept { return values_; }
  /// As long as the trained part of `values`.
  [[nodiscard]] const TensorView<float>& gradients() const noexcept { return gradients_; }
  [[nodiscard]] TensorView<float> value(std::string_view name) const;
  [[nodiscard]] TensorView<float> gradient(std::string_view name) const;

  /// These block. `download` overwrites the trained parameters in weights of the same model.
  void upload(const Weights& weights);
  [[nodiscard]] Weights download(Weights weights) const;
  /// The weights as last uploaded.
  [[nodiscard]] const Weights& uploaded() const noexcept { return uploaded_; }

 private:
  struct Slot {
    Shape shape;
    std::int64_t offset;
    bool trained;

    [[nodiscard]] std::int64_t rows() const { return shape.rank() == 1 ? 1 : shape[0]; }
    [[nodiscard]] std::int64_t columns() const { return shape.extents().back(); }
    [[nodiscard]] std::int64_t size() const { return rows() * pitch_for(columns()); }
    [[nodiscard]] TensorView<float> in(const TensorView<float>& flat) const;
  };
  struct Layout {
    std::map<std::string, Slot, std::less<>> slots;
    std::int64_t trained_size = 0;
    std::int64_t size = 0;
  };

  static Layout lay_out(const Model& model, const SessionOptions& options);
  [[nodiscard]] const Slot& slot(std::string_view name) const;

  Layout layout_;
  Tensor<float> memory_;
  TensorView<float> values_;
  TensorView<float> gradients_;
  std::vector<MountedDense> layers_;
  Weights uploaded_;
};

}  // namespace tenure::detail
