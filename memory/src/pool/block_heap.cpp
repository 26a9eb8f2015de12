#include "block_heap.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include <tenure/memory/pool.hpp>

namespace tenure::detail {
namespace {

bool may_merge(const Block* lower, const Block* higher) noexcept {
  return lower->end() == higher->data && lower->slab == higher->slab;
}

}  // namespace

BlockList::BlockList(std::span<std::byte> memory, const std::byte* slab)
    : first_(new Block{memory.data(), memory.size(), slab}) {}

// A merge sort, since nothing may be allocated.
void BlockList::sort() noexcept {
  if (first_ == nullptr || first_->next == nullptr) return;
  std::array<BlockList, 2> halves;
  for (std::size_t turn = 0; first_ != nullptr; ++turn) halves[turn % 2].push(pop());
  for (BlockList& half : halves) half.sort();

  auto& [a, b] = halves;
  Block** end = &first_;
  while (a || b) {
    *end = (!a || (b && std::less()(a.front().data, b.front().data)) ? b : a).pop();
    end = &(*end)->next;
  }
  *end = nullptr;
}

BlockHeap::~BlockHeap() {
  while (lowest_ != nullptr) delete std::exchange(lowest_, lowest_->higher);
}

// Like a float's exponent and mantissa: the classes are in the order of their sizes.
inline unsigned BlockHeap::class_of(std::size_t bytes) noexcept {
  const std::size_t units = bytes / kAlignment;
  const unsigned shift = static_cast<unsigned>(std::bit_width(units | kFine)) - kFineBits - 1;
  return (shift << kFineBits) + static_cast<unsigned>(units >> shift);
}

inline void BlockHeap::list(Block* block) noexcept {
  const unsigned size_class = class_of(block->bytes);
  block->is_free = true;
  block->previous = nullptr;
  block->next = std::exchange(classes_[size_class], block);
  if (block->next != nullptr) block->next->previous = block;
  fine_bits_[size_class / kFine] |= 1U << (size_class % kFine);
  coarse_bits_ |= std::uint64_t{1} << (size_class / kFine);
  free_bytes_ += block->bytes;
}

inline void BlockHeap::unlist(Block* block) noexcept {
  block->is_free = false;
  free_bytes_ -= block->bytes;
  if (block->next != nullptr) block->next->previous = block->previous;
  if (block->previous != nullptr) {
    block->previous->next = block->next;
    return;
  }
  const unsigned size_class = class_of(block->bytes);
  classes_[size_class] = block->next;
  if (block->next != nullptr) return;
  std::uint32_t& fine = fine_bits_[size_class / kFine];
  fine &= ~(1U << (size_class % kFine));
  if (fine == 0) coarse_bits_ &= ~(std::uint64_t{1} << (size_class / kFine));
}

inline void BlockHeap::link_above(Block* anchor, Block* newcomer) noexcept {
  newcomer->lower = anchor;
  newcomer->higher = std::exchange(anchor != nullptr ? anchor->higher : lowest_, newcomer);
  (newcomer->higher != nullptr ? newcomer->higher->lower : highest_) = newcomer;
}

inline void BlockHeap::unlink(Block* block) noexcept {
  (block->lower != nullptr ? block->lower->higher : lowest_) = block->higher;
  (block->higher != nullptr ? block->higher->lower : highest_) = block->lower;
}

inline Block* BlockHeap::split(Block* block, std::size_t lower_bytes) noexcept {
  Block* upper = spares_.pop();
  upper->data = block->data + lower_bytes;
  upper->bytes = std::exchange(block->bytes, lower_bytes) - lower_bytes;
  upper->slab = block->slab;
  upper->is_free = false;
  link_above(block, upper);
  return upper;
}

Block* BlockHeap::find(std::size_t bytes) const noexcept {
  if (bytes > free_bytes_) return nullptr;
  const unsigned own = class_of(bytes);
  Block* candidate = classes_[own];
  if (candidate != nullptr && candidate->bytes >= bytes) return candidate;

  // Any block of a higher class fits.
  unsigned coarse = own / kFine;
  std::uint32_t fine = fine_bits_[coarse] & (~1U << (own % kFine));
  if (const std::uint64_t larger = coarse_bits_ & (~std::uint64_t{1} << coarse);
      fine == 0 && larger != 0) {
    coarse = std::countr_zero(larger);
    fine = fine_bits_[coarse];
  }
  if (fine != 0) return classes_[(coarse * kFine) + std::countr_zero(fine)];

  // Searching is still much cheaper than growing.
  while (candidate != nullptr && candidate->bytes < bytes) candidate = candidate->next;
  return candidate;
}

Block* BlockHeap::take(Block* free, std::size_t offset, std::size_t bytes) {
  if (!spares_) spares_.push(new Block);
  if (offset > 0 && spares_.front().next == nullptr) spares_.push(new Block);

  unlist(free);
  Block* part = free;
  if (offset > 0) {
    part = split(free, offset);
    list(free);
  }
  if (part->bytes > bytes) list(split(part, bytes));
  return part;
}

void BlockHeap::give_back(Block* used) noexcept {
  for (Block* neighbour : {used->lower, used->higher}) {
    if (neighbour == nullptr || !neighbour->is_free) continue;
    if (!may_merge(neighbour, used) && !may_merge(used, neighbour)) continue;
    unlist(neighbour);
    unlink(neighbour);
    used->data = std::min(used->data, neighbour->data);
    used->bytes += neighbour->bytes;
    spares_.push(neighbour);
  }
  list(used);
}

void BlockHeap::add(BlockList blocks, std::size_t max_steps) noexcept {
  Block* lower = highest_;
  while (blocks) {
    Block* block = blocks.pop();
    for (std::size_t steps = 0; lower != nullptr && std::less()(block->data, lower->data);
         ++steps) {
      lower = steps < max_steps ? lower->lower : nullptr;
    }
    link_above(lower, block);
    give_back(block);
    lower = block;
  }
}

BlockList BlockHeap::detach(Block* block) noexcept {
  if (block->is_free) unlist(block);
  unlink(block);
  BlockList blocks;
  blocks.push(block);
  return blocks;
}

BlockList BlockHeap::detach_free() noexcept {
  BlockList blocks;
  while (Block* block = find(kAlignment)) blocks.push(detach(block).pop());
  blocks.sort();
  return blocks;
}

}  // namespace tenure::detail
