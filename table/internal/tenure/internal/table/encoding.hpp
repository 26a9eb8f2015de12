// How a table's cells become a model's inputs and targets. docs/tables.md has the stored form.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenure/internal/api.hpp>
#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/dates.hpp>
#include <tenure/internal/table/numbers.hpp>
#include <tenure/nn/model.hpp>

namespace tenure::detail::table {

struct Column {
  std::string name;
  /// The column's position in the training file, from 0.
  std::size_t position = 0;
  /// The categories, each of which gets one input (one-hot). An empty label stands for a missing
  /// value. A numeric column has no labels.
  std::vector<std::string> labels;

  // The remaining members are for numeric columns.
  /// The training file's decimal mark, unless nothing in that file showed it.
  std::optional<DecimalMark> mark;
  /// The unit in the training file, as in `Number::unit`.
  std::string unit;
  /// The value imputed for a missing cell. Without it, a missing cell is an error.
  std::optional<double> fill;
  /// Whether a second input is 1 where the value is missing.
  bool flags_missing = false;
  /// Whether anything but a number is a missing value.
  bool words_are_missing = false;
  /// The range that values are clipped to, if training met outliers.
  std::optional<std::pair<double, double>> bounds;
  /// A date's value is its days since 1970, and `kCalendarInputs` follow.
  bool is_date = false;
  std::optional<DateOrder> date_order;
  /// For a logarithmic target, whose value is the logarithm of the cell's number plus this.
  std::optional<double> log_shift;

  [[nodiscard]] bool is_number() const { return labels.empty(); }
  [[nodiscard]] std::int64_t width() const {
    if (!is_number()) return std::ssize(labels);
    return (flags_missing ? 2 : 1) + (is_date ? std::ssize(kCalendarInputs) : 0);
  }
  /// The number that a value stands for.
  [[nodiscard]] double restored(double value) const {
    return log_shift ? std::max(std::exp(value) - *log_shift, 0.0) : value;
  }
};

/// The map `(x - center) * factor + offset`.
struct Affine {
  double center = 0;
  double factor = 1;
  double offset = 0;

  double operator()(double x) const { return ((x - center) * factor) + offset; }
  [[nodiscard]] double inverse(double y) const { return ((y - offset) / factor) + center; }
  friend bool operator==(const Affine&, const Affine&) = default;
};

struct TENURE_INTERNAL_API Encoding {
  /// The key under which a model's metadata stores the encoding.
  static constexpr const char* kKey = "table";

  // The training file's layout.
  std::size_t columns = 0;
  char separator = ',';
  bool has_header = false;

  MissingWords missing;
  std::vector<Column> inputs;
  std::optional<Column> target;

  /// The standardisation, if any: a map for each of the model's inputs, and one from its output to
  /// the target. A saved model holds these as `Scaling` layers, and so takes and gives the user's
  /// units. The trainer and `TableEncoder` run the layers between them, and apply the maps in
  /// double.
  std::vector<Affine> input_scaling;
  std::optional<Affine> output_scaling;

  [[nodiscard]] std::int64_t width() const;
  /// A name for each input, such as "age", "age is missing" and "city is Paris".
  [[nodiscard]] std::vector<std::string> input_names() const;
  /// The `key_of` names such as x and X, which only their spelling tells apart.
  [[nodiscard]] std::set<std::string> shared_keys() const;

  /// Reads a model's stored encoding, without the scalings. Returns nullopt for a model that was
  /// not trained on a table. Throws `FileError`, naming the file, if the encoding is damaged or
  /// does not fit the model.
  static std::optional<Encoding> of(const Model& model, const std::filesystem::path& file);
  void store_in(Model& model) const;
};

}  // namespace tenure::detail::table
