// Makes one allocation of this thread fail: of the heap, of the device or of pinned memory.
#pragma once

#include <cstddef>

namespace tenure::testing {

/// The allocation after `successes` others will fail. A negative number turns failure off.
void fail_allocation_after(long successes);
/// Whether that failure has happened.
bool allocation_has_failed();

/// Of all threads: blocks from `new`, and from the back ends, that have not been freed, and bytes
/// of mapped pages.
long live_allocations();

/// While it lives, the device has room for so many more bytes of mapped pages, and refuses large
/// allocations that would not fit beside them.
class SmallCard {
 public:
  explicit SmallCard(std::size_t free_bytes);
  SmallCard(const SmallCard&) = delete;
  SmallCard& operator=(const SmallCard&) = delete;
  ~SmallCard();
};

/// For the functions that stand in front of the allocators.
bool next_allocation_fails();
bool card_refuses(std::size_t bytes);
void count_allocations(long change);
void count_mapping(long bytes);

}  // namespace tenure::testing
