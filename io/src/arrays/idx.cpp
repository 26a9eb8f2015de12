// IDX, the format of MNIST: two zero bytes, a type code, the rank, and big-endian 32-bit extents.
#include <algorithm>
#include <array>

#include "array_file.hpp"

namespace tenure::detail {
namespace {

struct IdxType {
  std::byte code;
  NumberKind kind;
  std::size_t bytes;
};

constexpr std::array<IdxType, 6> kTypes{{{std::byte{0x08}, NumberKind::unsigned_integer, 1},
                                         {std::byte{0x09}, NumberKind::signed_integer, 1},
                                         {std::byte{0x0B}, NumberKind::signed_integer, 2},
                                         {std::byte{0x0C}, NumberKind::signed_integer, 4},
                                         {std::byte{0x0D}, NumberKind::real, 4},
                                         {std::byte{0x0E}, NumberKind::real, 8}}};

}  // namespace

bool is_idx(std::span<const std::byte, 4> start) {
  return start[0] == std::byte{0} && start[1] == std::byte{0};
}

ArrayHeader read_idx_header(std::span<const std::byte, 4> start, ByteStream& stream) {
  const auto* type = std::ranges::find(kTypes, start[2], &IdxType::code);
  if (type == kTypes.end()) {
    fail_file(stream.path(), "unknown IDX type code ", std::to_integer<int>(start[2]));
  }
  ArrayHeader header{.extents = std::vector<std::int64_t>(std::to_integer<std::size_t>(start[3])),
                     .kind = type->kind,
                     .number_bytes = type->bytes,
                     .big_endian = true};
  header.is_image = type->kind == NumberKind::unsigned_integer && header.extents.size() > 1;
  for (std::int64_t& extent : header.extents) {
    std::array<std::byte, 4> digits{};
    stream.read_header(digits);
    for (const std::byte digit : digits) extent = (extent << 8) | std::to_integer<int>(digit);
  }
  return header;
}

}  // namespace tenure::detail
