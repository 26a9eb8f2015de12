#include <algorithm>
#include <limits>
#include <ostream>
#include <utility>

#include <tenure/internal/fail.hpp>
#include <tenure/tensor/shape.hpp>

namespace tenure {

Shape::Shape(std::span<const std::int64_t> extents) {
  if (extents.size() > kMaxRank) {
    detail::fail("Shape", extents.size(), " axes are more than the limit of ", kMaxRank);
  }
  rank_ = static_cast<int>(extents.size());
  std::ranges::copy(extents, extents_.begin());

  // Zeros are left out of this product, so that the strides of an empty shape cannot overflow.
  std::int64_t span = 1;
  for (const std::int64_t extent : extents) {
    if (extent < 0) detail::fail("Shape", *this, " has a negative extent");
    if (extent > std::numeric_limits<std::int64_t>::max() / span) {
      detail::fail("Shape", *this, " has too many elements to count");
    }
    span *= std::max<std::int64_t>(extent, 1);
    elements_ *= extent;
  }
}

std::int64_t Shape::operator[](int axis) const {
  if (axis < 0 || axis >= rank_) detail::fail("Shape", *this, " has no axis ", axis);
  return extents_[axis];
}

Shape Shape::with(int axis, std::int64_t extent) const {
  if ((*this)[axis] == extent) return *this;
  Shape changed = *this;
  changed.extents_[axis] = extent;
  return Shape(changed.extents());
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  const char* separator = "";
  out << '[';
  for (const std::int64_t extent : shape.extents()) out << std::exchange(separator, ", ") << extent;
  return out << ']';
}

}  // namespace tenure
