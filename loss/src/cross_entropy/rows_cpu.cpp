#include <algorithm>

#include "reduce/totals_cpu.hpp"
#include "rows.hpp"

namespace tenure::detail {
namespace {

template <class Rows>
class CpuRow {
 public:
  CpuRow(const CrossEntropyJob& job, const Rows& rows, std::int64_t index)
      : job_(job), rows_(rows), index_(index) {}

  [[nodiscard]] Tally run() const {
    auto label = rows_.label_of(job_.label(index_));
    if (label.is_class) label.logit = piece(label.value).logits[0];
    const auto sums = sum(0, job_.classes);
    const auto solution = rows_.solve(index_, label, sums);
    for (std::int64_t first = 0; rows_.writes() && first < job_.classes; first += kPiece) {
      rows_.write(piece(first), all_of(std::min(kPiece, job_.classes - first)), solution);
    }
    if (job_.gradient && label.is_class)
      piece(label.value).gradient.set(0, solution.label_derivative);
    Tally tally;
    rows_.report(index_, label, sums, solution, tally);
    return tally;
  }

 private:
  using T = typename Rows::Logit;
  static constexpr std::int64_t kPiece = 128;

  static Split<kPackSize<T>> all_of(std::int64_t count) { return {static_cast<int>(count)}; }

  [[nodiscard]] typename Rows::Piece piece(std::int64_t first) const {
    return {first, job_.logits.row<const T>(index_).from(first),
            job_.probabilities.row<const typename Rows::Probability>(index_).from(first),
            job_.gradient.row<T>(index_).from(first), job_.log_softmax.row<T>(index_).from(first)};
  }

  /// Pairwise summation, so that rounding errors grow with the logarithm of the length.
  [[nodiscard]] typename Rows::Sums sum(std::int64_t first, std::int64_t count) const {
    if (count <= kPiece) return rows_.sum(piece(first), all_of(count));
    auto sums = sum(first, count / 2);
    sums.merge(sum(first + (count / 2), count - (count / 2)));
    return sums;
  }

  const CrossEntropyJob& job_;
  const Rows& rows_;
  std::int64_t index_;
};

}  // namespace

void run_on_cpu(const CrossEntropyJob& job) {
  if (job.totals.counted_divisor != nullptr) {
    total_on_cpu(job.rows, 1, job.divisor_totals(),
                 [&](std::int64_t row) { return Tally{job.weight_in_mean(job.labels[row])}; });
  }
  visit_rows(job, [&]<class Rows>(std::type_identity<Rows>) {
    const Rows rows(job);
    total_on_cpu(job.rows, job.classes, job.totals,
                 [&](std::int64_t row) { return CpuRow(job, rows, row).run(); });
  });
}

}  // namespace tenure::detail
