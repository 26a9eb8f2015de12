// How a table's cells become a model's inputs and targets. docs/tables.md has the stored form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/numbers.hpp>
#include <tenure/nn/model.hpp>

namespace tenure::detail::table {

struct Column {
  std::string name;
  /// In the training file, from 0.
  std::size_t position = 0;
  /// A category has an input for each, and is a number if there are none. An empty one stands for
  /// a missing value.
  std::vector<std::string> labels;

  // For a number.
  /// Unless the training file gave no sign of it.
  std::optional<DecimalMark> mark;
  /// As in `Number`.
  std::string unit;
  /// Stands in for a missing value, which is an error without it.
  std::optional<double> fill;
  /// Whether a second input is 1 where the value is missing.
  bool flags_missing = false;

  [[nodiscard]] bool is_number() const { return labels.empty(); }
  [[nodiscard]] std::int64_t width() const {
    return is_number() ? (flags_missing ? 2 : 1) : std::ssize(labels);
  }
};

/// `(x - center) * factor + offset`.
struct Affine {
  double center = 0;
  double factor = 1;
  double offset = 0;

  double operator()(double x) const { return ((x - center) * factor) + offset; }
  [[nodiscard]] double inverse(double y) const { return ((y - offset) / factor) + center; }
};

struct Encoding {
  /// The key in a model's metadata.
  static constexpr const char* kKey = "table";

  // Of the training file.
  std::size_t columns = 0;
  char separator = ',';
  bool has_header = false;

  MissingWords missing;
  std::vector<Column> inputs;
  std::optional<Column> target;

  /// Standardisation, or none: one for each of the model's inputs, and one from its output to the
  /// target. A saved model has these as `Scaling` layers, and so takes and gives the user's units.
  /// The trainer works on the network between them, and applies them itself, in double.
  std::vector<Affine> input_scaling;
  std::optional<Affine> output_scaling;

  [[nodiscard]] std::int64_t width() const;
  /// Such as "age", "age is missing" and "city is Paris".
  [[nodiscard]] std::vector<std::string> input_names() const;

  /// Without the scalings. Nothing for a model that was not trained on a table. Throws `FileError`,
  /// naming the file, if what is stored is damaged or does not fit the model.
  static std::optional<Encoding> of(const Model& model, const std::filesystem::path& file);
  void store_in(Model& model) const;
};

}  // namespace tenure::detail::table
