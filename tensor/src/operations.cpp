#include <array>
#include <cmath>
#include <cstring>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/kernel.hpp>
#include <tenure/internal/operands.hpp>
#include <tenure/tensor/operations.hpp>

#include "kernels.hpp"

namespace tenure {
namespace detail {
namespace {

/// Checks an element-wise operation, and holds its leases while it is queued.
class Elementwise {
 public:
  template <class... In>
  Elementwise(const char* operation, const Stream& stream, const TensorOut& out, const In&... in)
      : leases_(operation, stream, out, in...),
        flat_((out.is_contiguous() && ... && in.is_contiguous())),
        grid_(grid_of(out.shape(), flat_)) {
    (require_shape(operation, "like the output, each input", in, out.shape()), ...);
    (require_same_or_apart(operation, in, out), ...);
  }

  [[nodiscard]] Grid grid() const { return grid_; }
  [[nodiscard]] StridedRows rows_of(const TensorIn& view) const {
    return strided_rows_of(view, flat_);
  }

 private:
  TensorLeases leases_;
  bool flat_;
  Grid grid_;
};

void draw(const TensorOut& out, bool is_normal, double offset, double spread, std::uint64_t seed,
          const Stream& stream) {
  const Elementwise job("fill_random", stream, out);
  launch(RandomKernel{job.grid(), out.dtype(), job.rows_of(out), is_normal, offset, spread, seed},
         stream);
}

/// `gather` selects whole rows, so it treats a vector as one column.
StridedRows gather_rows_of(const TensorIn& view) {
  if (view.shape().rank() > 1) return strided_rows_of(view, false);
  return {detail::region_of(view).data, 1, 1, {view.shape()[0]}, {view.stride(0)}};
}

}  // namespace

void fill(const TensorOut& out, const void* value, const Stream& stream) {
  const Elementwise job("fill", stream, out);
  FillKernel kernel{job.grid(), out.dtype(), job.rows_of(out), {}};
  std::memcpy(kernel.value, value, size_of(out.dtype()));
  launch(kernel, stream);
}

void fill_random(const TensorOut& out, const Uniform& distribution, const Stream& stream) {
  const auto [low, high, seed] = distribution;
  if (!std::isfinite(high - low) || high < low) {
    fail("fill_random", "[", low, ", ", high, ") is not a finite range");
  }
  draw(out, false, low, high - low, seed, stream);
}

void fill_random(const TensorOut& out, const Normal& distribution, const Stream& stream) {
  const auto [mean, deviation, seed] = distribution;
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0) {
    fail("fill_random", "no normal distribution has mean ", mean, " and deviation ", deviation);
  }
  draw(out, true, mean, deviation, seed, stream);
}

void combine(Arithmetic arithmetic, const TensorIn& a, const TensorIn& b, const TensorOut& out,
             const Stream& stream) {
  constexpr std::array kNames{"add", "subtract", "multiply"};
  const Elementwise job(kNames.at(static_cast<std::size_t>(arithmetic)), stream, out, a, b);
  launch(ArithmeticKernel{job.grid(), out.dtype(), arithmetic, job.rows_of(a), job.rows_of(b),
                          job.rows_of(out)},
         stream);
}

void scale(const TensorIn& in, double factor, const TensorOut& out, const Stream& stream) {
  const Elementwise job("scale", stream, out, in);
  launch(ScaleKernel{job.grid(), out.dtype(), factor, job.rows_of(in), job.rows_of(out)}, stream);
}

void gather(const TensorIn& source, const TensorIn& indices, const TensorOut& out,
            IndexCheck& check, const Stream& stream) {
  constexpr const char* kOperation = "gather";
  require_rank(kOperation, "the indices", indices, 1);
  if (source.shape().rank() == 0) fail(kOperation, "the source is a scalar");
  require_shape(kOperation, "the output", out, source.shape().with(0, indices.size()));
  require_apart(kOperation, source, out);
  require_apart(kOperation, indices, out);
  const TensorLeases leases(kOperation, stream, out, source, indices);
  if (out.size() == 0) return;

  const auto flag = detail::state_of(check).use_on(stream);
  const Grid grid = out.shape().rank() > 1 ? grid_of(out.shape(), false) : Grid{out.size(), 1};
  launch(GatherKernel{grid,
                      out.dtype(),
                      {grid.rows / indices.size(), source.shape()[0], gather_rows_of(source),
                       indices_of(indices), gather_rows_of(out), flag.data()}},
         stream);
}

}  // namespace detail

void cast(const TensorIn& in, const TensorOut& out, const Stream& stream) {
  const detail::Elementwise job("cast", stream, out, in);
  detail::launch(
      detail::CastKernel{job.grid(), in.dtype(), out.dtype(), job.rows_of(in), job.rows_of(out)},
      stream);
}

}  // namespace tenure
