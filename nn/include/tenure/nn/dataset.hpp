// Examples that stay on the device, and the batches that an epoch takes from them.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <tenure/tensor/view.hpp>

namespace tenure {

struct EpochOptions {
  /// The last batch is shorter if this does not divide the rows.
  std::int64_t batch_size = 128;
  bool shuffle = true;
  /// These two fix the order, which is the same on every device.
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  /// Adds a last row that would be alone to the batch before it, as batch norm needs.
  bool join_last_row = false;
};

/// A batch by its epoch, and its index in that.
struct DataPosition {
  std::int64_t epoch = 0;
  std::int64_t batch = 0;

  friend bool operator==(const DataPosition&, const DataPosition&) = default;
};

class Batch;

/// Views of inputs and their targets, row by row. Shuffling moves nothing: a session's first kernel
/// works out which rows a batch has as it reads them.
class Dataset {
 public:
  /// `inputs` is float32 [rows, features]. `targets` is int32 or int64 class labels [rows], or
  /// float32 [rows, outputs]. Throws `InvalidArgument` for anything else, or if there are no rows.
  Dataset(const TensorIn& inputs, const TensorIn& targets);
  /// Rows that are never split or shuffled, so that there may be more or fewer targets than inputs,
  /// as after a `View`.
  [[nodiscard]] static Dataset as_one_batch(const TensorIn& inputs, const TensorIn& targets);

  [[nodiscard]] const TensorIn& inputs() const noexcept { return inputs_; }
  [[nodiscard]] const TensorIn& targets() const noexcept { return targets_; }
  [[nodiscard]] std::int64_t rows() const { return inputs_.shape()[0]; }

  [[nodiscard]] std::int64_t batch_count(const EpochOptions& options) const;
  [[nodiscard]] Batch batch(std::int64_t index, const EpochOptions& options) const;

 private:
  Dataset(const TensorIn& inputs, const TensorIn& targets, bool is_one_batch);

  TensorIn inputs_;
  TensorIn targets_;
  bool is_one_batch_;
};

namespace detail {

/// `count` places from `first` in an order of `total` rows.
struct RowRange {
  std::int64_t first;
  std::int64_t count;
  std::int64_t total;
  bool shuffled = false;
  std::uint64_t key = 0;
};

}  // namespace detail

/// Some rows of a data set. Made by `Dataset::batch`.
class Batch {
 public:
  [[nodiscard]] std::int64_t rows() const noexcept { return range_.count; }
  /// Which rows of the data set these are.
  [[nodiscard]] std::vector<std::int64_t> source_rows() const;

 private:
  friend class Dataset;
  friend class Session;
  Batch(Dataset data, detail::RowRange range, DataPosition next)
      : data_(std::move(data)), range_(range), next_(next) {}

  Dataset data_;
  detail::RowRange range_;
  DataPosition next_;
};

/// The numbers from 0 to `count` - 1, in an order that depends on the seed alone.
[[nodiscard]] std::vector<std::int64_t> random_order(std::int64_t count, std::uint64_t seed);

}  // namespace tenure
