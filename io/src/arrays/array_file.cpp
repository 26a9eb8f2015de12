#include "array_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include <tenure/tensor/half.hpp>

namespace tenure::detail {
namespace {

constexpr std::size_t kChunkBytes = 1 << 18;

ArrayHeader read_any_header(ByteStream& stream) {
  std::array<std::byte, 4> start{};
  const std::size_t count = stream.read_some(start);
  if (count == 0) fail_file(stream.path(), "the file is empty");
  if (count < start.size()) fail_file(stream.path(), "the file is truncated within its header");
  if (is_npy(start)) return read_npy_header(stream);
  if (is_idx(start)) return read_idx_header(start, stream);
  if (std::memcmp(start.data(), "PK\3\4", start.size()) == 0) {
    fail_file(stream.path(), "this is a zip archive, such as .npz; unpack it, and give one array");
  }
  fail_file(stream.path(), "this is neither an IDX nor a .npy file");
}

/// Calls `action` with a zero of the type that the file stores.
template <class Action>
void visit_number(const ArrayHeader& header, const Action& action) {
  const auto by_size = [&](auto... zeros) {
    ((sizeof(zeros) == header.number_bytes ? action(zeros) : void()), ...);
  };
  switch (header.kind) {
    case NumberKind::signed_integer:
      return by_size(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
    case NumberKind::unsigned_integer:
      return by_size(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
    case NumberKind::real:
      return by_size(Half{}, float{}, double{});
  }
}

template <class Stored>
Stored load(const std::byte* from, bool big_endian) {
  std::array<std::byte, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), from, bytes.size());
  if (big_endian) std::ranges::reverse(bytes);
  return std::bit_cast<Stored>(bytes);
}

template <class T, class Stored>
bool fits(Stored number) {
  if constexpr (!std::is_integral_v<Stored>) {
    return std::is_same_v<T, float> &&
           std::abs(double{number}) <= std::numeric_limits<float>::max();
  } else if constexpr (std::is_integral_v<T>) {
    return std::in_range<T>(number);
  } else {
    return true;
  }
}

template <class T>
std::vector<T> to_row_major(const std::vector<T>& column_major, const Shape& shape) {
  std::vector<T> values(column_major.size());
  std::array<std::int64_t, Shape::kMaxRank> index{};
  const auto extents = shape.extents();
  for (const T value : column_major) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      offset = (offset * extents[axis]) + index[axis];
    }
    values[offset] = value;
    for (std::size_t axis = 0; axis < extents.size() && ++index[axis] == extents[axis]; ++axis) {
      index[axis] = 0;
    }
  }
  return values;
}

}  // namespace

bool begins_as_array(std::span<const std::byte> start) {
  constexpr std::byte kFirstType{0x08};
  constexpr std::byte kLastType{0x0E};
  // UTF-32 also begins with two zeros.
  return start.size() >= 4 &&
         (is_npy(start.first<4>()) ||
          (is_idx(start.first<4>()) && start[2] >= kFirstType && start[2] <= kLastType));
}

ArrayFile::ArrayFile(const std::filesystem::path& path)
    : stream_(path), header_(read_any_header(stream_)) {
  shape_ = blaming_file(path, [this] { return Shape(header_.extents); });
  if (shape_.rank() == 0) fail_file(path, "the array is a single number, not rows");
  if (shape_.elements() == 0) fail_file(path, "the array ", shape_, " is empty");
}

template <class T>
std::vector<T> ArrayFile::read() {
  const std::filesystem::path& path = stream_.path();
  const auto count = static_cast<std::size_t>(shape_.elements());
  const std::size_t width = header_.number_bytes;
  std::vector<T> values;
  values.reserve(std::min<std::uint64_t>(count, stream_.size_bound() / width));

  std::vector<std::byte> chunk(kChunkBytes);
  while (values.size() < count) {
    const std::size_t done = values.size();
    const std::size_t wanted = std::min(count - done, kChunkBytes / width);
    const std::size_t got = stream_.read_some(std::span(chunk).first(wanted * width)) / width;
    if (got < wanted) {
      fail_file(path, "the file is truncated: it holds ", done + got, " of the ", count,
                " numbers of its ", shape_, " array");
    }
    values.resize(done + got);
    visit_number(header_, [&]<class Stored>(Stored /*zero*/) {
      for (std::size_t i = 0; i < got; ++i) {
        const auto number = load<Stored>(&chunk[i * width], header_.big_endian);
        if (!fits<T>(number)) {
          const auto position = static_cast<std::int64_t>(done + i);
          fail_file(path, "row ", header_.column_major ? position % rows() : position / columns(),
                    " holds ", +number, ", which is not a finite ",
                    std::is_integral_v<T> ? "int64" : "float32");
        }
        values[done + i] = static_cast<T>(+number);
      }
    });
  }
  // This also makes zlib verify its checksum.
  if (stream_.read_some(std::span(chunk).first(1)) != 0) {
    fail_file(path, "the file goes on after the end of its ", shape_, " array");
  }
  if (header_.column_major) return to_row_major(values, shape_);
  return values;
}

template std::vector<float> ArrayFile::read();
template std::vector<std::int64_t> ArrayFile::read();

}  // namespace tenure::detail
