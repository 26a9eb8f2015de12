#include "tiling.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include <tenure/internal/fail.hpp>

#include "block_kernels.hpp"

namespace tenure::detail {
namespace {

/// As a pool rounds.
constexpr std::int64_t kArrayAlignment = 512;
/// Each rounding of a bfloat16 sum adds about 0.16% in quadrature.
constexpr std::int64_t kMostRoundings = 8;
/// A larger tile is no faster, unless it is to have all classes.
constexpr std::int64_t kLargeTile = std::int64_t{1} << 27;
constexpr std::int64_t kLargeBlock = 4096;

std::int64_t take(std::int64_t& end, std::int64_t count, std::size_t size) {
  return std::exchange(end,
                       end + round_up(count * static_cast<std::int64_t>(size), kArrayAlignment));
}

bool suits_blas(const AnyMatrix& matrix, std::int64_t width) {
  return matrix.step == 1 && width % kRun == 0 && matrix.pitch % kRun == 0 &&
         matrix.pitch >= width && matrix.pitch <= INT32_MAX;
}

/// Pieces of a length that are as even as may be, and whole tiles of a GEMM if they are long.
std::int64_t even_piece(std::int64_t length, std::int64_t pieces) {
  const std::int64_t piece = divide_up(length, pieces);
  return std::min(round_up<std::int64_t>(piece, piece > 1024 ? 128 : kRun),
                  round_up<std::int64_t>(length, kRun));
}

class Planner {
 public:
  Planner(const LinearJob& job, std::int64_t slots)
      : weights_suit(suits_blas(job.weights, job.width)),
        gradient_suits(suits_blas(job.weight_gradient, job.width)),
        job_(job),
        slots_(std::max<std::int64_t>(slots, 1)),
        room_(static_cast<std::int64_t>(std::min<std::size_t>(job.scratch_limit, INT64_MAX)) -
              RowScratch(job).bytes) {}

  Tiling best() {
    const std::int64_t most_block =
        std::clamp(kLargeTile / job_.most_classes, kLargeBlock, std::int64_t{1} << 20);
    for (std::int64_t blocks = divide_up(slots_, most_block);; blocks += 1 + (blocks / 8)) {
      const std::int64_t block = even_piece(slots_, blocks);
      if (job_.communicator == nullptr || fits_any_layout(block)) consider(block);
      // Smaller blocks are slower still.
      if (block == kRun || (best_ && 16 * block < best_->block)) break;
    }
    if (!best_) {
      fail("linear_cross_entropy", "the scratch limit is ", job_.scratch_limit,
           " bytes, and the least that would do is ", least_bytes_ + RowScratch(job_).bytes);
    }
    return *best_;
  }

  Tiling best_with(std::int64_t block) {
    consider(block);
    return best_.value();
  }

  /// Whether BLAS can take the weights, and their gradient, where they are.
  bool weights_suit;
  bool gradient_suits;

 private:
  [[nodiscard]] bool allows(WeightSums sums, std::int64_t block) const {
    const AnyMatrix& gradient = job_.weight_gradient;
    if (!gradient) return sums == WeightSums::direct;
    return sums != WeightSums::direct ||
           (gradient_suits &&
            (gradient.type == DType::float32 || divide_up(slots_, block) <= kMostRoundings));
  }

  bool fits_any_layout(std::int64_t block) {
    const std::int64_t bytes =
        Tiling(job_, block, std::min<std::int64_t>(job_.most_classes, kRun),
               job_.weight_gradient ? WeightSums::by_slab : WeightSums::direct, true)
            .bytes;
    least_bytes_ = std::min(least_bytes_, bytes);
    return bytes <= room_;
  }

  void consider(std::int64_t block) {
    for (const WeightSums sums : {WeightSums::direct, WeightSums::whole, WeightSums::by_slab}) {
      if (allows(sums, block)) consider(block, sums);
    }
  }

  void consider(std::int64_t block, WeightSums sums) {
    const auto with = [&](std::int64_t slab) {
      return Tiling(job_, block, slab, sums, !weights_suit);
    };
    const std::int64_t classes = job_.most_classes;
    const auto fits = [&](std::int64_t slab) { return with(slab).bytes <= room_; };
    const std::int64_t fewest = std::min<std::int64_t>(classes, kRun);
    least_bytes_ = std::min(least_bytes_, with(fewest).bytes);
    if (!fits(fewest)) return;
    if (job_.has_gradients() && fits(classes)) {
      keep(with(classes));
      return;
    }

    std::int64_t low = fewest;
    for (std::int64_t high = std::clamp(kLargeTile / block, fewest, classes); low < high;) {
      const std::int64_t middle = (low + high + 1) / 2;
      if (fits(middle)) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    const std::int64_t whole = low == classes ? low : low - (low % (low > 1024 ? 128 : kRun));
    keep(with(std::min(whole, even_piece(classes, divide_up(classes, whole)))));
  }

  /// The time is in that of one large product. A short side makes memory count too.
  void keep(const Tiling& tiling) {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const bool has_slabs = tiling.slab < job_.most_classes;
    const bool is_by_slab = tiling.weight_sums == WeightSums::by_slab;
    const bool recomputes =
        has_slabs && (job_.hidden_gradient || (job_.has_gradients() && !is_by_slab));
    const int products = 1 + (job_.hidden_gradient ? 1 : 0) + (job_.weight_gradient ? 1 : 0) +
                         (recomputes ? 1 : 0) + (is_by_slab ? 1 : 0);
    constexpr double kFmasInLaunches = 1e10;
    const double time =
        (products *
         (1 + (200 / real(tiling.block)) + (has_slabs ? 300 / real(tiling.slab) : 0) +
          (kFmasInLaunches / (real(tiling.block) * real(tiling.slab) * real(job_.width))))) +
        (tiling.weight_sums == WeightSums::direct ? 0 : 0.05);
    if (time >= least_time_) return;
    least_time_ = time;
    best_ = tiling;
  }

  const LinearJob& job_;
  std::int64_t slots_;
  std::int64_t room_;
  std::optional<Tiling> best_;
  double least_time_ = std::numeric_limits<double>::infinity();
  std::int64_t least_bytes_ = INT64_MAX / 2;
};

}  // namespace

RowScratch::RowScratch(const LinearJob& job) {
  const auto slots = round_up<std::int64_t>(job.rows, kRun);
  counts = take(bytes, divide_up(job.rows, group_size(job.rows)) + 1, sizeof(RowCounts));
  order = take(bytes, job.loss.ignores ? job.rows : 0, sizeof(std::int64_t));
  unit = take(bytes, 1, sizeof(GradientUnit));
  shifts = take(bytes, slots, size_of(job.hidden.type));
  gradients = take(bytes, slots, sizeof(SlotGradient));
  tallies = take(bytes, slots, sizeof(Tally));
}

Tiling::Tiling(const LinearJob& job, std::int64_t slots, std::int64_t classes, WeightSums sums,
               bool copies)
    : block(slots), slab(classes), weight_sums(sums), copies_weights(copies) {
  const std::size_t size = size_of(job.hidden.type);
  const auto width = round_up<std::int64_t>(job.width, kRun);
  cells = take(bytes, slab * block, size);
  hidden = take(bytes, block * width, size);
  weights = take(bytes, copies_weights ? slab * width : 0, size);
  label_terms = take(bytes, block * LabelProductKernel::kParts, sizeof(float));
  label_logits = take(bytes, block, sizeof(float));
  partials =
      take(bytes, parts_for(slab) * block, job.needs_all() ? sizeof(AllSums) : sizeof(PlainSums));
  of_ranks = take(bytes, job.ranks() * block, sizeof(RankSums));
  hidden_gradient = take(bytes, job.hidden_gradient ? block * width : 0, sizeof(float));
  const std::int64_t summed = sums == WeightSums::direct  ? 0
                              : sums == WeightSums::whole ? job.most_classes
                                                          : slab;
  weight_gradient = take(bytes, summed * width, sizeof(float));
  bias_gradient = take(bytes, job.bias_gradient ? job.most_classes * kRun : 0, sizeof(float));
  ones = take(bytes, job.bias_gradient ? block * kRun : 0, size);
  // cuBLASLt may split a long sum if it has room.
  blas = take(bytes, std::min<std::int64_t>(bytes / 64, 32 << 20), 1);
}

std::int64_t Tiling::parts_for(std::int64_t classes) const {
  // Enough threads to fill a large GPU, with so many classes that their sums are few beside them.
  constexpr std::int64_t kThreads = 3 << 15;
  return std::max<std::int64_t>(1, std::min(classes / 64, kThreads * kRun / block));
}

Tiling Tiling::best(const LinearJob& job, std::int64_t slots) {
  if (job.communicator == nullptr) return Planner(job, slots).best();
  // Ranks may differ in their layouts, so they choose their block for the usual one.
  Planner usual(job, slots);
  usual.weights_suit = usual.gradient_suits = job.width % kRun == 0;
  return Planner(job, slots).best_with(usual.best().block);
}

}  // namespace tenure::detail
