#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "block_heap.hpp"
#include "trace/provenance.hpp"
#include "tracking/allocation.hpp"

namespace tenure::detail {

class Arena;

/// The record of a block that an arena has handed out. Records are recycled, so the usual path
/// never calls malloc.
class PoolAllocation final : public Allocation {
 public:
  explicit PoolAllocation(Arena& owner) noexcept;

  using Allocation::for_each_foreign_use;
  using Allocation::forget_uses;
  using Allocation::last_home_epoch;
  using Allocation::settle;
  using Allocation::start;

  [[nodiscard]] Origin origin() const override;
  [[nodiscard]] bool is_reachable_from(Device gpu) const noexcept override;
  /// In a pool that spills, these tell the pager of the block. The second does nothing without the
  /// first.
  void enter_pages(std::size_t asked_alignment);
  void leave_pages() noexcept;

  Arena& arena;
  Block* block = nullptr;  ///< Null for 0 bytes.
  BlockHeap* heap = nullptr;
  PoolAllocation* next = nullptr;  ///< In an `AllocationQueue`, or among the spares.
  bool is_live = false;
  Provenance provenance;

 private:
  void last_reference_dropped() noexcept override;
  [[nodiscard]] bool may_skip_event() noexcept override;
  void pin(const char* operation, StreamState* stream, Access access) override;
  void unpin(StreamState* stream, Epoch epoch) noexcept override;
  void pin_for_life(const char* operation) override;
  [[nodiscard]] std::span<std::byte> span() const noexcept { return {data(), extent().capacity}; }

  bool has_entered_pages_ = false;
  std::atomic<bool> is_pinned_for_life_ = false;
};

/// Records in the order of their drops. It does not own them.
class AllocationQueue {
 public:
  AllocationQueue() noexcept = default;
  AllocationQueue(const AllocationQueue&) = delete;
  AllocationQueue& operator=(const AllocationQueue&) = delete;

  [[nodiscard]] PoolAllocation* front() const noexcept { return first_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

  void push(PoolAllocation& record) noexcept {
    record.next = nullptr;
    *std::exchange(end_, &record.next) = &record;
    bytes_ += record.block->bytes;
  }
  void take_all_of(AllocationQueue& other) noexcept {
    if (other.first_ == nullptr) return;
    *end_ = std::exchange(other.first_, nullptr);
    end_ = std::exchange(other.end_, &other.first_);
    bytes_ += std::exchange(other.bytes_, 0);
  }
  PoolAllocation& pop() noexcept { return remove(&first_); }

  /// Removes the records that are `done`, and hands them to `take`. It looks at up to `most` from
  /// the front, until one is not done, and at `most` more from where the last call stopped.
  template <class Done, class Take>
  void remove_if(std::size_t most, const Done& done, const Take& take) {
    for (std::size_t count = 0; count < most && first_ != nullptr && done(*first_); ++count) {
      take(pop());
    }
    if (*cursor_ == nullptr || most == SIZE_MAX) cursor_ = &first_;
    for (std::size_t count = 0; count < most && *cursor_ != nullptr; ++count) {
      if (done(**cursor_)) {
        take(remove(cursor_));
      } else {
        cursor_ = &(*cursor_)->next;
      }
    }
  }

 private:
  PoolAllocation& remove(PoolAllocation** link) noexcept {
    PoolAllocation& record = *std::exchange(*link, (*link)->next);
    if (end_ == &record.next) end_ = link;
    if (cursor_ == &record.next) cursor_ = link;
    bytes_ -= record.block->bytes;
    return record;
  }

  PoolAllocation* first_ = nullptr;
  PoolAllocation** end_ = &first_;
  PoolAllocation** cursor_ = &first_;
  std::size_t bytes_ = 0;
};

}  // namespace tenure::detail
