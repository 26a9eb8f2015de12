#include "examples.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <zlib.h>

#include "output/messages.hpp"

namespace trainer {
namespace {

using namespace tenure;
namespace fs = std::filesystem;

/// A larger label is surely a quantity, not a class, and would need an enormous last layer.
constexpr std::int64_t kMaxClasses = 1 << 20;

void require_labels_below(std::int64_t classes, const Labels& labels, const fs::path& file,
                          const char* reason) {
  const auto bad = std::ranges::find_if(
      labels, [classes](std::int64_t label) { return label < 0 || label >= classes; });
  if (bad == labels.end()) return;
  fail(file, "the label {} in row {} is outside 0 to {}, {}", *bad, bad - labels.begin(),
       classes - 1, reason);
}

void require_probabilities(const HostMatrix& targets, const fs::path& file, LossKind loss) {
  for (std::int64_t row = 0; row < targets.rows; ++row) {
    const auto values = std::span(targets.values).subspan(row * targets.columns, targets.columns);
    const auto [least, most] = std::ranges::minmax(values);
    if (least < 0 || most > 1) {
      fail(file, "row {} holds {}, but {} needs targets from 0 to 1", row, least < 0 ? least : most,
           name_of(loss));
    }
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    if (loss == LossKind::cross_entropy && std::abs(sum - 1) > 0.01) {
      fail(file, "row {} sums to {:.6}, but cross_entropy needs probabilities that sum to 1", row,
           sum);
    }
  }
}

template <class T>
std::vector<T> rows_of(const std::vector<T>& all, std::int64_t columns,
                       std::span<const std::int64_t> rows) {
  std::vector<T> some;
  some.reserve(rows.size() * columns);
  for (const std::int64_t row : rows) {
    some.insert(some.end(), all.begin() + (row * columns), all.begin() + ((row + 1) * columns));
  }
  return some;
}

HostMatrix rows_of(const HostMatrix& all, std::span<const std::int64_t> rows) {
  return {std::ssize(rows), all.columns, rows_of(all.values, all.columns, rows)};
}

/// A view of the values on the host or, if `uploads_to` is not null, a copy on that session's
/// device.
template <class T>
TensorIn view_of(const std::vector<T>& values, const Shape& shape, const Session* uploads_to) {
  if (uploads_to == nullptr) return TensorView(Device::cpu(), values.data(), shape);
  return Tensor<T>::from_values(uploads_to->pool(), shape, values, uploads_to->stream());
}

TensorIn view_of(const HostMatrix& matrix, const Session* uploads_to) {
  return view_of(matrix.values, {matrix.rows, matrix.columns}, uploads_to);
}

TensorIn view_of(const Labels& labels, const Session* uploads_to) {
  return view_of(labels, {std::ssize(labels)}, uploads_to);
}

}  // namespace

void require_inputs_fit(const HostMatrix& inputs, const fs::path& file, const Model& model) {
  if (inputs.columns != model.inputs()) {
    fail(file, "the rows have {} features but the model takes {}", inputs.columns, model.inputs());
  }
  if (const auto batch = model.fixed_batch_size(); batch && inputs.rows % *batch != 0) {
    fail(file, "the model's View takes batches of exactly {} rows, which {} rows do not make",
         *batch, inputs.rows);
  }
}

Examples::Examples(DataFiles files, HostMatrix inputs, Targets targets, double target_unit)
    : files_(std::move(files)),
      inputs_(std::move(inputs)),
      targets_(std::move(targets)),
      target_unit_(target_unit) {}

Examples::Examples(const DataFiles& files)
    : files_(files), inputs_(read_inputs(files.inputs)), targets_(read_targets(files.targets)) {
  if (const auto* labels = std::get_if<Labels>(&targets_)) {
    require_labels_below(kMaxClasses, *labels, files.targets,
                         "the range of classes; to predict a quantity, save it as floats");
  }
}

std::int64_t Examples::outputs() const {
  if (!has_labels()) return get<HostMatrix>(targets_).columns;
  return std::max<std::int64_t>(std::ranges::max(get<Labels>(targets_)) + 1, 2);
}

LossKind Examples::default_loss(const Model& model) const {
  if (!has_labels()) return LossKind::mse;
  return model.outputs() == 1 ? LossKind::bce : LossKind::cross_entropy;
}

std::int64_t Examples::target_rows() const {
  return has_labels() ? std::ssize(get<Labels>(targets_)) : get<HostMatrix>(targets_).rows;
}

void Examples::require_rows_fit(const Model& model) const {
  const std::int64_t batch = model.fixed_batch_size().value_or(rows());
  const std::int64_t output_rows = model.output_shape({batch, features()})[0];
  if (output_rows == batch && target_rows() != rows()) {
    fail(files_.targets, "there are {} rows here, but {} in {}", target_rows(), rows(),
         files_.inputs.string());
  }
  if (output_rows != batch && (rows() != batch || target_rows() != output_rows)) {
    fail(files_.targets,
         "the model's View turns {} rows into {}, so it needs exactly that many inputs and targets",
         batch, output_rows);
  }
}

void Examples::require_fit(const Model& model, LossKind loss) const {
  require_inputs_fit(inputs_, files_.inputs, model);
  require_rows_fit(model);
  if (const auto* labels = std::get_if<Labels>(&targets_)) {
    require_labels_below(std::max<std::int64_t>(model.outputs(), 2), *labels, files_.targets,
                         "the model's classes");
    return;
  }
  const auto& targets = get<HostMatrix>(targets_);
  if (loss != LossKind::mse && target_unit_ != 1) {
    fail(files_.targets, "{} needs classes, and the target is a quantity", name_of(loss));
  }
  if (loss == LossKind::cross_entropy && targets.columns == 1) {
    fail(files_.targets, "cross_entropy needs class labels as integers, and these are floats");
  }
  if (targets.columns != model.outputs()) {
    fail(files_.targets, "the rows have {} targets but the model gives {}", targets.columns,
         model.outputs());
  }
  if (loss != LossKind::mse) require_probabilities(targets, files_.targets, loss);
}

std::string Examples::checksum() const {
  uLong crc = 0;
  const auto add = [&crc](const auto& values) {
    crc =
        crc32_z(crc, reinterpret_cast<const Bytef*>(values.data()), std::span(values).size_bytes());
  };
  add(inputs_.values);
  has_labels() ? add(get<Labels>(targets_)) : add(get<HostMatrix>(targets_).values);
  return fmt::format("{:08x}", crc);
}

Examples Examples::select(std::span<const std::int64_t> rows) const {
  return {files_, rows_of(inputs_, rows),
          has_labels() ? Targets(rows_of(get<Labels>(targets_), 1, rows))
                       : Targets(rows_of(get<HostMatrix>(targets_), rows))};
}

Examples Examples::hold_out(double share, std::uint64_t seed) {
  if (target_rows() != rows()) fail(files_.inputs, "--validation cannot split a single batch");
  const std::int64_t count = std::llround(share * static_cast<double>(rows()));
  if (count == 0 || count == rows()) {
    fail(files_.inputs, "--validation {} of {} rows leaves none for {}", share, rows(),
         count == 0 ? "validation" : "training");
  }
  std::vector<std::int64_t> order = random_order(rows(), seed);
  const auto held = std::span(order).first(count);
  const auto kept = std::span(order).subspan(count);
  std::ranges::sort(held);
  std::ranges::sort(kept);
  Examples part = select(held);
  *this = select(kept);
  return part;
}

Dataset Examples::dataset_for(const Session& session, bool streams) const {
  const auto views = [this](const Session* uploads_to) {
    return std::pair(
        view_of(inputs_, uploads_to),
        std::visit([=](const auto& own) { return view_of(own, uploads_to); }, targets_));
  };
  const Device device = session.stream().device();
  const auto [host_inputs, host_targets] = views(nullptr);
  const std::size_t bytes =
      (host_inputs.size() * sizeof(float)) + (host_targets.size() * size_of(host_targets.dtype()));
  const bool is_one_batch = target_rows() != rows();
  if (!is_one_batch && (streams || (device.is_cuda() && bytes > device.free_memory() / 2))) {
    return Dataset::streamed(host_inputs, host_targets);
  }
  try {
    const auto [inputs, targets] = views(device.is_cuda() ? &session : nullptr);
    return is_one_batch ? Dataset::as_one_batch(inputs, targets) : Dataset(inputs, targets);
  } catch (const OutOfMemory&) {  // Another process has taken the free memory.
    return Dataset::streamed(host_inputs, host_targets);
  }
}

}  // namespace trainer
