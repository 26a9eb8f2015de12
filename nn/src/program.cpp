#include "program.hpp"

#include "memory/src/stream_state.hpp"

namespace tenure::detail {
namespace {

/// Bare events, which CUDA turns into a graph's edges. Tracking sees the main stream alone.
void follow(const Stream& later, const Stream& earlier) {
  later.state()->queue().wait(earlier.state()->queue().mark(false));
}

}  // namespace

Program::Program(const MemoryPool& pool, const Stream& stream, Precision precision)
    : pool_(pool), stream_(stream), precision_(precision) {}

TensorView<float> Program::allocate_matrix(std::int64_t rows, std::int64_t columns) {
  return allocate<float>({rows, pitch_for(columns)}).slice(1, 0, columns);
}

void Program::uses(const Region& region, Access access) { regions_.emplace_back(region, access); }

void Program::add(Lane lane, Launch launch) { entries_.push_back({lane, std::move(launch), {}}); }

bool Program::add_product(Lane lane, const Matrix& c, Gemm gemm) {
  gemm.precision = precision_;
  gemm.m = c.rows;
  gemm.n = c.columns;
  gemm.c = c.data;
  gemm.c_pitch = c.pitch;
  gemm.may_use_scratch = true;
  auto product = plan_gemm(gemm, stream_.device());
  if (!product) return false;

  PoolPtr<std::byte>& scratch = scratch_[static_cast<std::size_t>(lane)];
  if (scratch.size() < product->scratch_bytes())
    scratch = {pool_, product->scratch_bytes(), stream_};
  entries_.push_back({lane, {}, std::move(product)});
  return true;
}

void Program::join() { entries_.push_back({Lane::main, {}, {}}); }

void Program::queue(const std::optional<Stream>& side) const {
  constexpr const char* kOperation = "Session";
  std::vector<Lease> leases;
  leases.reserve(regions_.size() + scratch_.size());
  for (const auto& [region, access] : regions_) {
    leases.emplace_back(kOperation, region, stream_, access);
  }
  for (const auto& scratch : scratch_) {
    leases.emplace_back(kOperation, scratch.region(), stream_, Access::write);
  }

  const Stream* const beside = side && stream_.capturing() ? &*side : nullptr;
  bool side_is_behind = true;
  bool side_is_open = false;
  for (const Entry& entry : entries_) {
    const bool aside = beside != nullptr && entry.lane == Lane::side;
    if (aside && side_is_behind) follow(*beside, stream_);
    side_is_behind = !aside;
    side_is_open = side_is_open || aside;

    const Stream& stream = aside ? *beside : stream_;
    if (entry.product) {
      entry.product->launch(scratch_[static_cast<std::size_t>(entry.lane)].region().data, stream);
    } else if (entry.launch) {
      entry.launch(stream);
    } else if (beside != nullptr && std::exchange(side_is_open, false)) {
      follow(stream_, *beside);
    }
  }
}

}  // namespace tenure::detail
