#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "narrow/writer.hpp"

namespace tenure::detail {

/// A model's lines for a caller's kernel, and the places of its parameters: the vectors, the dense
/// layers' weights, and the tables.
class PackedModel {
 public:
  /// Throws unless the narrow path can take the model.
  PackedModel(const char* operation, const Model& model);
  PackedModel(const PackedModel&) = delete;
  PackedModel& operator=(const PackedModel&) = delete;
  ~PackedModel() = default;

  /// Defines `evaluate(parameters, inputs, outputs)`, after device_function/lone_warp.cuh.
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] std::uint64_t signature() const;
  [[nodiscard]] std::vector<std::uint32_t> parameters() const;

 private:
  [[nodiscard]] std::vector<float> values_at(int offset) const;

  Weights weights_;
  WeightsLayout layout_;
  KernelWriter writer_{layout_, {.has_two_tiles = true}};
  /// In bytes.
  std::vector<std::int64_t> weights_at_;
  std::int64_t tables_at_ = 0;
  std::int64_t size_ = 0;
  std::string source_;
};

}  // namespace tenure::detail
