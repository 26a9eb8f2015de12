#include <utility>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/operands.hpp>

namespace tenure::detail {
namespace {

std::int64_t address_of(const TensorIn& view) {
  return reinterpret_cast<std::intptr_t>(region_of(view).data);
}

/// Treats the view as runs that start `period` bytes apart, and bounds the length of a run.
std::int64_t run_bytes(const TensorIn& view, std::int64_t period) {
  const auto element = static_cast<std::int64_t>(size_of(view.dtype()));
  std::int64_t run = element;
  for (int axis = 0; axis < view.shape().rank(); ++axis) {
    const std::int64_t stride = view.stride(axis) * element;
    if (stride % period != 0) run += (view.shape()[axis] - 1) * stride;
  }
  return run;
}

}  // namespace

bool may_overlap(const TensorIn& a, const TensorIn& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const std::int64_t distance = address_of(b) - address_of(a);
  if (distance >= 0 ? std::cmp_greater_equal(distance, region_of(a).bytes)
                    : std::cmp_greater_equal(-distance, region_of(b).bytes)) {
    return false;
  }
  // Slices of one tensor along an inner axis interleave without touching.
  for (int axis = 0; axis < a.shape().rank(); ++axis) {
    const std::int64_t period = a.stride(axis) * static_cast<std::int64_t>(size_of(a.dtype()));
    const std::int64_t phase = ((distance % period) + period) % period;
    if (run_bytes(a, period) <= phase && phase + run_bytes(b, period) <= period) return false;
  }
  return true;
}

bool are_same(const TensorIn& a, const TensorIn& b) {
  if (address_of(a) != address_of(b) || a.dtype() != b.dtype() || a.shape() != b.shape()) {
    return false;
  }
  for (int axis = 0; axis < a.shape().rank(); ++axis) {
    if (a.shape()[axis] > 1 && a.stride(axis) != b.stride(axis)) return false;
  }
  return true;
}

void require_shape(const char* operation, const char* name, const TensorIn& view,
                   const Shape& shape) {
  if (view.shape() != shape) {
    fail(operation, name, " must have the shape ", shape, ", not ", view.shape());
  }
}

void require_rank(const char* operation, const char* name, const TensorIn& view, int rank) {
  if (view.shape().rank() != rank) {
    fail(operation, name, " must have ", rank, rank == 1 ? " axis" : " axes", ", not the shape ",
         view.shape());
  }
}

void require_dtype(const char* operation, const char* name, const TensorIn& view, DType dtype) {
  if (view.dtype() != dtype) fail(operation, name, " must be ", dtype, ", not ", view.dtype());
}

void require_apart(const char* operation, const TensorIn& in, const TensorOut& out) {
  if (may_overlap(in, out)) fail(operation, "the output overlaps an input");
}

void require_same_or_apart(const char* operation, const TensorIn& in, const TensorOut& out) {
  if (!are_same(in, out)) require_apart(operation, in, out);
}

}  // namespace tenure::detail
