#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "tracking/timeline.hpp"

namespace tenure::detail {

class PoolAllocation;

/// The GPU's large page: the driver rounds big allocations up to this anyway.
inline constexpr std::size_t kLargePage = std::size_t{2} << 20;

/// A range of a pool's memory. The host cannot write headers into it, so this stands beside it.
struct Block {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// Blocks of different slabs never merge. Null for mapped memory, which is all one.
  const std::byte* slab = nullptr;
  /// The work of its arena's stream up to this epoch may still touch a free block.
  Epoch epoch = 0;
  bool is_free = false;
  /// The heap's blocks, by address.
  Block* lower = nullptr;
  Block* higher = nullptr;
  /// The free blocks of a size class.
  Block* previous = nullptr;
  Block* next = nullptr;
  /// Of a block that is live or pending.
  PoolAllocation* record = nullptr;

  [[nodiscard]] std::byte* end() const noexcept { return data + bytes; }
  [[nodiscard]] std::span<std::byte> span() const noexcept { return {data, bytes}; }
};

/// Owns blocks that are in no heap. Moving memory between heaps this way cannot fail.
class BlockList {
 public:
  BlockList() noexcept = default;
  /// One block.
  BlockList(std::span<std::byte> memory, const std::byte* slab)
      : first_(new Block{memory.data(), memory.size(), slab}) {}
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

  template <class Visit>
  void for_each(const Visit& visit) const {
    // NOLINTNEXTLINE(misc-const-correctness): some visitors change the block.
    for (Block* block = first_; block != nullptr; block = block->next) visit(*block);
  }

 private:
  Block* first_ = nullptr;
};

/// Which free blocks to take out of a heap, largest first. A *run* is a series of adjacent blocks.
struct Selection {
  std::size_t least_bytes = 0;
  /// How many blocks of less than a large page to look at.
  std::size_t most_blocks = SIZE_MAX;
  /// Also takes smaller blocks at the ends of runs, which may merge with another heap's.
  bool takes_ends = false;
  bool takes_only_whole_runs = false;
  Epoch latest_epoch = UINT64_MAX;
  /// Stops after a block of this size.
  std::size_t enough_bytes = SIZE_MAX;
};

/// Finds a close fit, and merges a freed block with its neighbours, in constant time: a two-level
/// segregated fit. Sizes are multiples of `kAlignment`. Pure bookkeeping, and not thread-safe.
class BlockHeap {
 public:
  /// How far `find` searches a size class, as a rule.
  static constexpr std::size_t kFewSteps = 32;

  BlockHeap() noexcept {}  // NOLINT(modernize-use-equals-default): that could zero `classes_`.
  BlockHeap(const BlockHeap&) = delete;
  BlockHeap& operator=(const BlockHeap&) = delete;
  ~BlockHeap();

  /// Free or not.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t free_bytes() const noexcept { return free_bytes_; }

  /// A free block of at least `bytes`, or null.
  [[nodiscard]] Block* find(std::size_t bytes, std::size_t most_steps = kFewSteps) noexcept;
  /// `find` takes the block that ends here last, since growth can lengthen it.
  void set_frontier(const std::byte* frontier) noexcept { frontier_ = frontier; }
  /// The highest block that starts below `address`, or null. Quick unless that is inside a run.
  [[nodiscard]] Block* below(const std::byte* address) const noexcept;

  /// The start of the list of all blocks.
  [[nodiscard]] const Block* lowest() const noexcept { return lowest_; }
  /// These walk the free blocks by rising size class, from that of `bytes`. They end with null.
  [[nodiscard]] Block* first_from(std::size_t bytes) const noexcept;
  [[nodiscard]] Block* next_up(const Block& block) const noexcept;

  /// Puts part of a free block in use. Changes nothing if it throws.
  Block* take(Block* free, std::size_t offset, std::size_t bytes);
  void give_back(Block* used) noexcept;

  /// Adds free memory.
  void add(BlockList blocks) noexcept;
  /// These remove memory from the heap. `detach` takes a block that is free or in use.
  void detach(Block* block, BlockList& into) noexcept;
  void detach_free(const Selection& selection, BlockList& into) noexcept;
  /// One block of `wanted` bytes or, failing that, of at least `least`. Empty if there is none.
  [[nodiscard]] BlockList cut(std::size_t least, std::size_t wanted, std::size_t most_steps);

  /// Frees the records that are kept for later splits.
  void drop_spares() noexcept { spares_ = {}; }

 private:
  /// Each power of two is split into 2^5 classes, so a fit is within 3% of the best.
  static constexpr unsigned kFineBits = 5;
  static constexpr unsigned kFine = 1U << kFineBits;
  /// Enough for any size below 2^63.
  static constexpr unsigned kCoarse = 52;

  static unsigned class_of(std::size_t bytes) noexcept;
  [[nodiscard]] Block* first_of(unsigned size_class) const noexcept;
  [[nodiscard]] Block* first_above(unsigned size_class) const noexcept;
  [[nodiscard]] Block* first_below(unsigned size_class) const noexcept;
  [[nodiscard]] Block* closest_fit(std::size_t bytes, std::size_t most_steps) const noexcept;
  void list(Block* block) noexcept;
  void unlist(Block* block) noexcept;
  void link_above(Block* anchor, Block* newcomer) noexcept;
  void unlink(Block* block) noexcept;
  void index(Block* run_start) noexcept;
  /// Cuts a block in two, and returns the upper part. Needs a spare.
  Block* split(Block* block, std::size_t lower_bytes) noexcept;
  void absorb_higher(Block* block) noexcept;

  Block* lowest_ = nullptr;
  Block* highest_ = nullptr;
  const std::byte* frontier_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t free_bytes_ = 0;
  BlockList spares_;
  /// The first block of each run. One that is missing only makes `below` slower.
  std::map<const std::byte*, Block*> runs_;
  std::uint64_t coarse_bits_ = 0;
  std::array<std::uint32_t, kCoarse> fine_bits_{};
  /// An entry is valid only if its bit is set, so a new heap touches none of these pages.
  std::array<Block*, std::size_t{kCoarse} * kFine> classes_;
};

}  // namespace tenure::detail
