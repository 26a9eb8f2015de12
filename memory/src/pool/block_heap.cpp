#include "block_heap.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include <tenure/internal/restrictions.hpp>

namespace tenure::detail {
namespace {

bool are_adjacent(const Block* lower, const Block* higher) noexcept {
  return lower != nullptr && higher != nullptr && lower->end() == higher->data &&
         lower->slab == higher->slab;
}

bool is_selected(const Block* block, const Selection& selection) noexcept {
  const int neighbours =
      int{are_adjacent(block->lower, block)} + int{are_adjacent(block, block->higher)};
  if (block->epoch > selection.latest_epoch) return false;
  if (selection.takes_only_whole_runs && neighbours > 0) return false;
  return block->bytes >= selection.least_bytes || (selection.takes_ends && neighbours < 2);
}

}  // namespace

BlockHeap::~BlockHeap() {
  while (lowest_ != nullptr) delete std::exchange(lowest_, lowest_->higher);
}

// Like a float's exponent and mantissa: the classes are in the order of their sizes.
inline unsigned BlockHeap::class_of(std::size_t bytes) noexcept {
  const std::size_t units = bytes / kAlignment;
  const unsigned shift = static_cast<unsigned>(std::bit_width(units | kFine)) - kFineBits - 1;
  return (shift << kFineBits) + static_cast<unsigned>(units >> shift);
}

inline Block* BlockHeap::first_of(unsigned size_class) const noexcept {
  const bool has_any = ((fine_bits_[size_class / kFine] >> (size_class % kFine)) & 1U) != 0;
  return has_any ? classes_[size_class] : nullptr;
}

inline Block* BlockHeap::first_above(unsigned size_class) const noexcept {
  unsigned coarse = size_class / kFine;
  std::uint32_t fine = fine_bits_[coarse] & (~1U << (size_class % kFine));
  if (fine == 0) {
    const std::uint64_t larger = coarse_bits_ & (~std::uint64_t{1} << coarse);
    if (larger == 0) return nullptr;
    coarse = std::countr_zero(larger);
    fine = fine_bits_[coarse];
  }
  return classes_[(coarse * kFine) + std::countr_zero(fine)];
}

Block* BlockHeap::first_below(unsigned size_class) const noexcept {
  unsigned coarse = size_class / kFine;
  std::uint32_t fine = fine_bits_[coarse] & ((1U << (size_class % kFine)) - 1);
  if (fine == 0) {
    const std::uint64_t smaller = coarse_bits_ & ((std::uint64_t{1} << coarse) - 1);
    if (smaller == 0) return nullptr;
    coarse = static_cast<unsigned>(std::bit_width(smaller)) - 1;
    fine = fine_bits_[coarse];
  }
  return classes_[(coarse * kFine) + std::bit_width(fine) - 1];
}

inline void BlockHeap::list(Block* block) noexcept {
  const unsigned size_class = class_of(block->bytes);
  block->is_free = true;
  block->previous = nullptr;
  block->next = first_of(size_class);
  if (block->next != nullptr) block->next->previous = block;
  classes_[size_class] = block;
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

void BlockHeap::index(Block* run_start) noexcept {
  ignoring_errors([&] { runs_.emplace(run_start->data, run_start); });
}

inline Block* BlockHeap::split(Block* block, std::size_t lower_bytes) noexcept {
  Block* upper = spares_.pop();
  upper->data = block->data + lower_bytes;
  upper->bytes = std::exchange(block->bytes, lower_bytes) - lower_bytes;
  upper->slab = block->slab;
  upper->epoch = block->epoch;
  upper->is_free = false;
  link_above(block, upper);
  return upper;
}

// The lower record stays, as it may be in `runs_`.
inline void BlockHeap::absorb_higher(Block* block) noexcept {
  Block* higher = block->higher;
  block->bytes += higher->bytes;
  block->epoch = std::max(block->epoch, higher->epoch);
  unlink(higher);
  spares_.push(higher);
}

inline Block* BlockHeap::closest_fit(std::size_t bytes, std::size_t most_steps) const noexcept {
  if (bytes > free_bytes_) return nullptr;
  const unsigned own = class_of(bytes);
  Block* candidate = first_of(own);
  if (candidate != nullptr && candidate->bytes >= bytes) return candidate;
  if (Block* larger = first_above(own)) return larger;

  for (; candidate != nullptr && most_steps > 0; candidate = candidate->next, --most_steps) {
    if (candidate->bytes >= bytes) return candidate;
  }
  return nullptr;
}

Block* BlockHeap::find(std::size_t bytes, std::size_t most_steps) noexcept {
  Block* fit = closest_fit(bytes, most_steps);
  if (fit == nullptr || fit->end() != frontier_ || free_bytes_ - fit->bytes < bytes) return fit;
  unlist(fit);
  Block* other = closest_fit(bytes, most_steps);
  list(fit);
  return other != nullptr ? other : fit;
}

Block* BlockHeap::below(const std::byte* address) const noexcept {
  const auto run = runs_.lower_bound(address);
  Block* block = run != runs_.end() ? run->second->lower : highest_;
  while (block != nullptr && !std::less<>()(block->data, address)) {
    block = block->lower;
  }
  return block;
}

Block* BlockHeap::first_from(std::size_t bytes) const noexcept {
  Block* first = first_of(class_of(bytes));
  return first != nullptr ? first : first_above(class_of(bytes));
}

Block* BlockHeap::next_up(const Block& block) const noexcept {
  return block.next != nullptr ? block.next : first_above(class_of(block.bytes));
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
  if (are_adjacent(used, used->higher) && used->higher->is_free) {
    unlist(used->higher);
    absorb_higher(used);
  }
  if (are_adjacent(used->lower, used) && used->lower->is_free) {
    used = used->lower;
    unlist(used);
    absorb_higher(used);
  }
  list(used);
}

void BlockHeap::add(BlockList blocks) noexcept {
  while (blocks) {
    Block* block = blocks.pop();
    link_above(below(block->data), block);
    if (are_adjacent(block, block->higher)) runs_.erase(block->end());
    if (!are_adjacent(block->lower, block)) index(block);
    bytes_ += block->bytes;
    give_back(block);
  }
}

void BlockHeap::detach(Block* block, BlockList& into) noexcept {
  if (block->is_free) unlist(block);
  if (!are_adjacent(block->lower, block)) runs_.erase(block->data);
  if (are_adjacent(block, block->higher)) index(block->higher);
  unlink(block);
  bytes_ -= block->bytes;
  into.push(block);
}

void BlockHeap::detach_free(const Selection& selection, BlockList& into) noexcept {
  const unsigned last_class = selection.takes_ends ? 0 : class_of(selection.least_bytes);
  std::size_t small_blocks = 0;
  for (Block* next = first_below(class_of(free_bytes_) + 1); next != nullptr;) {
    Block* block = next;
    const unsigned size_class = class_of(block->bytes);
    if (size_class < last_class) return;
    if (block->bytes < kLargePage && ++small_blocks > selection.most_blocks) return;
    next = block->next != nullptr ? block->next : first_below(size_class);
    if (!is_selected(block, selection)) continue;
    detach(block, into);
    if (block->bytes >= selection.enough_bytes) return;
  }
}

BlockList BlockHeap::cut(std::size_t least, std::size_t wanted, std::size_t most_steps) {
  Block* fit = wanted > least ? find(wanted) : nullptr;
  if (fit == nullptr) fit = find(least, most_steps);
  BlockList part;
  if (fit != nullptr) detach(take(fit, 0, std::min(wanted, fit->bytes)), part);
  return part;
}

}  // namespace tenure::detail
