// What a forward pass keeps for the backward one. The compiler drops what nothing reads.
#pragma once

#include "narrow/device/shared_memory.cuh"

namespace tenure::detail {

/// A tile in the warp's stack. If that has no room, it is in registers, which the compiler spills.
template <class Tile, int kAt>
class Kept {
 public:
  TENURE_DEVICE explicit Kept(unsigned stack) : own_(stack + (kAt + (16 * lane()))) {
    if constexpr (kAt != kNowhere) __syncwarp();  // Other lanes may be reading what was there.
  }

  /// Set its pairs in order, and commit each.
  [[nodiscard]] TENURE_DEVICE Tile& draft() { return tile_; }
  TENURE_DEVICE void commit(int pair) const {
    const int first = pair + 1 - kPairs;
    if (kAt != kNowhere && first % kPairs == 0) store_pairs(address(first), &tile_.at[first]);
  }
  TENURE_DEVICE void set(int pair, float2 values) {
    tile_.set(pair, values);
    commit(pair);
  }

  [[nodiscard]] TENURE_DEVICE Tile tile() const {
    if constexpr (kAt == kNowhere) return tile_;
    Tile loaded;
#pragma unroll
    for (int pair = 0; pair < Tile::kPairs; pair += kPairs)
      load_pairs(address(pair), &loaded.at[pair]);
    return loaded;
  }

 private:
  /// In 16 bytes.
  static constexpr int kPairs = kIsBf16<Tile> ? 4 : 2;

  [[nodiscard]] TENURE_DEVICE unsigned address(int pair) const {
    return own_ + (pair / kPairs * 512);
  }

  unsigned own_;
  Tile tile_{};
};

/// A bit for each cell of a tile. A pair's two come and go as halves that are all ones or zeros.
template <int kWidth>
class CellMask {
 public:
  TENURE_DEVICE void set(int pair, Bits halves) {
    words_[pair / 16] |= halves & (0x0001'0001U << (pair % 16));
  }
  /// Zero, but not before the bits so far are set. Unless something urgent needs it, the assembler
  /// puts off setting them, and keeps the whole tile meanwhile.
  [[nodiscard]] TENURE_DEVICE Bits zero_after(int pair) const {
    return words_[pair / 16] & blockIdx.y;
  }
  [[nodiscard]] TENURE_DEVICE Bits get(int pair) const {
    // Each half takes its top bit.
    Bits halves = 0;  // NOLINT(misc-const-correctness)
    asm("prmt.b32 %0, %1, 0, 0xBB99;"
        : "=r"(halves)
        : "r"(words_[pair / 16] << (15 - (pair % 16))));
    return halves;
  }

 private:
  Bits words_[(kWidth + 63) / 64] = {};
};

}  // namespace tenure::detail
