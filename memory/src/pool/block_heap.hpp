#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace tenure::detail {

/// A range of a pool's memory. The host cannot write headers into it, so this stands beside it.
struct Block {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// Blocks of different slabs never merge. Null for mapped memory, which is all one.
  const std::byte* slab = nullptr;
  bool is_free = false;
  /// The heap's blocks, as a rule by address.
  Block* lower = nullptr;
  Block* higher = nullptr;
  /// The free blocks of a size class.
  Block* previous = nullptr;
  Block* next = nullptr;

  [[nodiscard]] std::byte* end() const noexcept { return data + bytes; }
};

/// Owns blocks that are in no heap. Moving memory between heaps this way cannot fail.
class BlockList {
 public:
  BlockList() noexcept = default;
  /// One block.
  BlockList(std::span<std::byte> memory, const std::byte* slab);
  BlockList(BlockList&& other) noexcept : first_(std::exchange(other.first_, nullptr)) {}
  BlockList& operator=(BlockList&& other) noexcept {
    std::swap(first_, other.first_);
    return *this;
  }
  ~BlockList() {
    while (first_ != nullptr) delete pop();
  }

  explicit operator bool() const noexcept { return first_ != nullptr; }
  [[nodiscard]] Block& front() const noexcept { return *first_; }
  void push(Block* block) noexcept { block->next = std::exchange(first_, block); }
  Block* pop() noexcept { return std::exchange(first_, first_->next); }
  /// From high addresses to low.
  void sort() noexcept;

 private:
  Block* first_ = nullptr;
};

/// Finds a close fit, and merges a freed block with its neighbours, in constant time: a two-level
/// segregated fit. Sizes are multiples of `kAlignment`. Pure bookkeeping, and not thread-safe.
class BlockHeap {
 public:
  BlockHeap() noexcept = default;
  BlockHeap(const BlockHeap&) = delete;
  BlockHeap& operator=(const BlockHeap&) = delete;
  ~BlockHeap();

  [[nodiscard]] std::size_t free_bytes() const noexcept { return free_bytes_; }
  /// The block at the highest address, free or not.
  [[nodiscard]] Block* highest() const noexcept { return highest_; }

  /// A free block of at least `bytes`; null only if there is none.
  [[nodiscard]] Block* find(std::size_t bytes) const noexcept;
  /// Puts part of a free block in use. Changes nothing if it throws.
  Block* take(Block* free, std::size_t offset, std::size_t bytes);
  void give_back(Block* used) noexcept;

  /// Adds free memory from a sorted list, in one pass over the heap. A block whose place is more
  /// than `max_steps` away goes in out of order, where it merely does not merge with its
  /// neighbours.
  void add(BlockList blocks, std::size_t max_steps = SIZE_MAX) noexcept;
  /// These remove memory from the heap. `detach` takes a block that is free or in use.
  [[nodiscard]] BlockList detach(Block* block) noexcept;
  [[nodiscard]] BlockList detach_free() noexcept;

  /// Frees the records that are kept for later splits.
  void drop_spares() noexcept { spares_ = {}; }

 private:
  /// Each power of two is split into 2^5 classes, so a fit is within 3% of the best.
  static constexpr unsigned kFineBits = 5;
  static constexpr unsigned kFine = 1U << kFineBits;
  /// Enough for any size below 2^63.
  static constexpr unsigned kCoarse = 51;

  static unsigned class_of(std::size_t bytes) noexcept;
  void list(Block* block) noexcept;
  void unlist(Block* block) noexcept;
  void link_above(Block* anchor, Block* newcomer) noexcept;
  void unlink(Block* block) noexcept;
  /// Cuts a block in two, and returns the upper part. Needs a spare.
  Block* split(Block* block, std::size_t lower_bytes) noexcept;

  Block* lowest_ = nullptr;
  Block* highest_ = nullptr;
  std::size_t free_bytes_ = 0;
  BlockList spares_;
  std::uint64_t coarse_bits_ = 0;
  std::array<std::uint32_t, kCoarse> fine_bits_{};
  std::array<Block*, std::size_t{kCoarse} * kFine> classes_{};
};

}  // namespace tenure::detail
