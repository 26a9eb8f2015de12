// Where each parameter lies in a session's flat buffer. The trained ones come first, group by
// group, so that an optimizer sees a single array; then the running statistics that training
// moves; then all that stays as it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <tenure/nn/model.hpp>
#include <tenure/nn/session_options.hpp>
#include <tenure/tensor/tensor.hpp>

#include "matrix.hpp"

namespace tenure::detail {

/// Each parameter starts at a multiple of so many floats.
inline constexpr std::int64_t kSlotAlignment = kAlignment / sizeof(float);

struct Segment {
  std::int64_t offset = 0;
  std::int64_t size = 0;

  [[nodiscard]] std::int64_t end() const { return offset + size; }
  [[nodiscard]] bool contains(std::int64_t index) const { return index >= offset && index < end(); }
};

/// One parameter's place, with padded rows.
struct Slot {
  Shape shape;
  std::int64_t offset;

  [[nodiscard]] std::int64_t rows() const { return shape.rank() == 1 ? 1 : shape[0]; }
  [[nodiscard]] std::int64_t columns() const { return shape.extents().back(); }
  [[nodiscard]] std::int64_t size() const { return rows() * pitch_for(columns()); }
  [[nodiscard]] std::int64_t reserved_size() const {
    return shape.rank() == 1 ? size() : padded_rows_for(rows(), columns()) * pitch_for(columns());
  }

  template <class T>
  [[nodiscard]] TensorView<T> in(const TensorView<T>& flat) const {
    if (shape.rank() == 1) return flat.slice(0, offset, columns());
    const Shape padded{rows(), pitch_for(columns())};
    return flat.slice(0, offset, size()).reshape(padded).slice(1, 0, columns());
  }
  /// These two block.
  void write(Tensor<float>& flat, const Parameter& parameter) const;
  [[nodiscard]] Parameter read(const Tensor<float>& flat) const;
};

/// Whether a group is trained at a rate of its own, and not the session's.
inline bool has_own_rate(const ParameterGroup& group) {
  return !group.frozen && (group.optimizer || group.learning_rate);
}

struct WeightsLayout {
  /// Throws if a group has a member that the model lacks.
  WeightsLayout(const Model& model, const SessionOptions& options);

  [[nodiscard]] std::int64_t trained_size() const { return statistics.offset; }

  std::map<std::string, Slot, std::less<>> slots;
  /// What the session's optimizer trains, and then each group. One with no rate of its own is
  /// empty.
  std::vector<Segment> groups;
  /// For each of those, how many of its numbers are in tables, which come last in it.
  std::vector<std::int64_t> table_sizes;
  Segment statistics;
  std::int64_t size = 0;
};

}  // namespace tenure::detail
