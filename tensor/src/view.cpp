#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <tuple>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure {

std::size_t detail::spanned_elements(const Shape& shape, std::span<const std::int64_t> strides) {
  if (!strides.empty()) require_axes("TensorView with strides", shape, strides.size());
  if (strides.empty() || shape.elements() == 0) return shape.elements();

  std::vector<std::pair<std::int64_t, int>> fastest_first;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) fastest_first.emplace_back(strides[axis], axis);
  }
  std::ranges::sort(fastest_first);
  std::int64_t span = 1;
  for (const auto& [stride, axis] : fastest_first) {
    if (stride < span) {
      fail("TensorView", "the stride ", stride, " of axis ", axis, " of ", shape,
           " makes elements repeat, interleave or run backwards; copy them first");
    }
    if (stride > (std::numeric_limits<std::int64_t>::max() - span) / (shape[axis] - 1)) {
      fail("TensorView", "the stride ", stride, " of axis ", axis, " of ", shape, " is too large");
    }
    span += (shape[axis] - 1) * stride;
  }
  return span;
}

void detail::require_axes(const char* operation, const Shape& shape, std::size_t rank) {
  if (shape.extents().size() != rank) fail(operation, shape, " does not have ", rank, " axes");
}

void detail::require_element(const char* operation, DType held, DType wanted) {
  if (held != wanted) fail(operation, "the elements are ", held, ", not ", wanted);
}

TensorIn::TensorIn(detail::Region region, DType dtype, const Shape& shape,
                   std::span<const std::int64_t> strides)
    : region_(std::move(region)), dtype_(dtype), shape_(shape) {
  const std::size_t held = region_.bytes / size_of(dtype);
  if (const std::size_t spanned = detail::spanned_elements(shape, strides); held != spanned) {
    detail::fail("TensorView", "the shape ", shape, " spans ", spanned,
                 " elements but the memory has ", held);
  }
  if (reinterpret_cast<std::uintptr_t>(region_.data) % size_of(dtype) != 0) {
    detail::fail("TensorView", "the memory is not aligned for ", dtype);
  }
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    // The given stride is ignored where it is meaningless: for an extent of 1, or an empty view.
    strides_[axis] = !strides.empty() && size() > 0 && shape[axis] > 1 ? strides[axis] : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  region_.stripes = find_stripes();
}

// Finds the pitch and width of evenly spaced stripes that cover the view. It tries each axis as the
// fastest one that steps between stripes, and keeps the choice that covers the least memory.
detail::Stripes TensorIn::find_stripes() const noexcept {
  detail::Stripes best;
  if (is_contiguous()) return best;
  const std::span extents = shape_.extents();
  double least_share = 1;
  for (const std::int64_t least_stride : std::span(strides_).first(extents.size())) {
    std::int64_t pitch = 0;
    std::int64_t width = 1;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] > 1 && strides_[axis] >= least_stride) {
        pitch = std::gcd(pitch, strides_[axis]);
      } else {
        width += (extents[axis] - 1) * strides_[axis];
      }
    }
    if (static_cast<double>(width) >= least_share * static_cast<double>(pitch)) continue;
    least_share = static_cast<double>(width) / static_cast<double>(pitch);
    best = {pitch * size_of(dtype_), width * size_of(dtype_)};
  }
  return best;
}

std::int64_t TensorIn::stride(int axis) const {
  std::ignore = shape_[axis];  // Checks the axis.
  return strides_[axis];
}

bool TensorIn::is_contiguous() const noexcept {
  std::int64_t expected = 1;
  for (int axis = shape_.rank() - 1; axis >= 0 && size() > 0; --axis) {
    const std::int64_t extent = shape_.extents()[axis];
    if (extent != 1 && strides_[axis] != expected) return false;
    expected *= extent;
  }
  return true;
}

TensorIn TensorIn::slice(int axis, std::int64_t offset, std::int64_t count) const {
  if (offset < 0 || count < 0 || count > shape_[axis] - offset) {
    detail::fail("slice", count, " entries from offset ", offset, " do not fit axis ", axis, " of ",
                 shape_);
  }
  TensorIn part = *this;
  part.shape_ = shape_.with(axis, count);
  if (part.size() == 0) {
    part.region_.bytes = 0;
  } else {
    const std::size_t entry_bytes = strides_[axis] * size_of(dtype_);
    part.region_.data += offset * entry_bytes;
    part.region_.bytes -= (shape_[axis] - count) * entry_bytes;
  }
  part.region_.stripes = part.find_stripes();
  return part;
}

TensorIn TensorIn::reshape(const Shape& shape) const {
  if (shape.elements() != size()) detail::fail("reshape", shape_, " cannot become ", shape);
  if (!is_contiguous()) {
    detail::fail("reshape", "this view of ", shape_, " is not contiguous; copy it with cast first");
  }
  return {region_, dtype_, shape};
}

TensorIn TensorIn::transposed() const {
  std::array<std::int64_t, Shape::kMaxRank> extents{};
  std::ranges::reverse_copy(shape_.extents(), extents.begin());
  TensorIn flipped = *this;
  flipped.shape_ = Shape(std::span(extents).first(shape_.extents().size()));
  std::reverse(flipped.strides_.begin(), flipped.strides_.begin() + shape_.rank());
  return flipped;
}

void TensorIn::read_into(void* host) const {
  const auto download = [this](void* to) {
    const auto target = detail::untracked(to, region_.bytes, 1, {}, MemoryKind::pageable);
    const auto [pitch, width] = region_.stripes;
    if (pitch == 0) {
      detail::copy("read_to_vec", region_, target, {}, 1, nullptr);
    } else {
      const Copy2D stripes{((region_.bytes - width) / pitch) + 1, width, pitch, pitch};
      detail::copy_2d("read_to_vec", region_, target, stripes, 1, nullptr);
    }
  };
  if (is_contiguous()) {
    download(host);
    return;
  }

  std::vector<std::byte> spanned(region_.bytes);
  download(spanned.data());
  const std::size_t bytes = size_of(dtype_);
  const detail::Grid grid = detail::grid_of(shape_, false);
  const detail::StridedRows rows = detail::strided_rows_of(*this, false);
  auto* next = static_cast<std::byte*>(host);
  for (std::int64_t row = 0; row < grid.rows; ++row) {
    const std::int64_t start = rows.offset_of(row);
    for (std::int64_t column = 0; column < grid.columns; ++column, next += bytes) {
      std::memcpy(next, &spanned[(start + (column * rows.step)) * bytes], bytes);
    }
  }
}

}  // namespace tenure
