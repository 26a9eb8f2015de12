// What the reader and the writer of ENTITY files agree on. docs/files.md describes the format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <zlib.h>

namespace tenure::detail::entity {

#pragma pack(push, 4)
/// The first bytes of a file, little-endian. The JSON header follows, and then the blobs.
struct Preamble {
  static constexpr std::array<char, 8> kMagic{'E', 'N', 'T', 'I', 'T', 'Y', 0, 0};
  static constexpr std::uint16_t kVersion = 1;

  static bool starts(std::string_view bytes) {
    return bytes.starts_with({kMagic.begin(), kMagic.end()});
  }

  std::array<char, 8> magic = kMagic;
  std::uint16_t version = kVersion;
  std::uint16_t flags = 0;
  std::uint64_t header_bytes = 0;
};
#pragma pack(pop)
static_assert(sizeof(Preamble) == 20);

inline constexpr std::uint64_t kMaxHeaderBytes = 256 << 20;

/// The version of the *extras*: the header's "tenure" object.
inline constexpr std::int64_t kExtrasVersion = 1;
/// The blob that ends a file with extras: the CRC-32 of every byte before it.
inline constexpr std::string_view kChecksumPath = "tenure.checksum";
// A checkpoint's blobs. Its floats are not in the header, as JSON has no NaN.
/// The last loss, and the sum of losses.
inline constexpr std::string_view kLossesPath = "tenure.losses";
inline constexpr std::string_view kLearningRatesPath = "tenure.learning_rates";
/// The prefix of the path of each array of optimizer state.
inline constexpr std::string_view kOptimizerPrefix = "tenure.optimizer.";

class Checksum {
 public:
  void add(std::span<const std::byte> bytes) {
    // To zlib, a null pointer means "start again".
    if (bytes.empty()) return;
    value_ = crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  [[nodiscard]] std::uint32_t value() const { return static_cast<std::uint32_t>(value_); }

 private:
  uLong value_ = 0;
};

}  // namespace tenure::detail::entity
