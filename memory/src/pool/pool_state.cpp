#include "pool_state.hpp"

#include "memory/src/fail.hpp"

namespace tenure::detail {

std::shared_ptr<PoolState> PoolState::make_handle() {
  struct Handle {
    explicit Handle(std::shared_ptr<PoolState> state) : pool(std::move(state)) { ++pool->handles_; }
    ~Handle() {
      if (--pool->handles_ == 0) pool->last_handle_dropped();
    }
    std::shared_ptr<PoolState> pool;
  };
  return {std::make_shared<Handle>(shared_from_this()), this};
}

void PoolState::check() { fail("Pool::check", "the pool was made without the debug option"); }

std::vector<LiveBlock> PoolState::live_blocks() {
  fail("Pool::live_blocks", "the pool was made without the debug option");
}

void PoolState::hand_out_raw(const AllocationPtr& allocation) {
  const std::scoped_lock lock(raw_mutex_);
  raw_.emplace(allocation->data(), allocation);
}

AllocationPtr PoolState::take_back_raw(const void* pointer, const Stream& stream) {
  const std::scoped_lock lock(raw_mutex_);
  const auto entry = raw_.find(pointer);
  if (entry == raw_.end()) {
    fail("MemoryPool::deallocate", pointer,
         " is not a raw block of this pool, or was freed before");
  }
  // The stream's work so far counts as a use. If this throws, the block stays out.
  entry->second->note_work_of(*state_of(stream));
  state_of(stream)->add_to_capture(entry->second, Access::write);
  return std::move(raw_.extract(entry).mapped());
}

void PoolState::fail_out_of_memory(const char* operation, std::size_t bytes) {
  const PoolStats now = stats();
  const bool over_limit = bytes > limit_bytes_ - now.reserved_bytes;
  fail<OutOfMemory>(operation, "out of memory on ", device_, ": requested ", bytes, " bytes with ",
                    now.live_bytes, " live and ", now.reserved_bytes, " reserved",
                    over_limit ? text("; the pool's limit is ", limit_bytes_) : "");
}

}  // namespace tenure::detail
