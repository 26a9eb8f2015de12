// Makes one allocation of this thread fail: of the heap, of the device or of pinned memory.
#pragma once

namespace tenure::testing {

/// The allocation after `successes` others will fail. A negative number turns failure off.
void fail_allocation_after(long successes);
/// Whether that failure has happened.
bool allocation_has_failed();

/// Of all threads: blocks from `new`, and from the back ends, that have not been freed.
long live_allocations();

/// For the functions that stand in front of the allocators.
bool next_allocation_fails();
void count_allocations(long change);

}  // namespace tenure::testing
