// Replaces `new`, and stands in front of the CPU back end's calls through the linker's --wrap.
#include "injection.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <new>

#include <sys/mman.h>

namespace tenure::testing {
namespace {

thread_local long successes_left = -1;
thread_local bool has_failed = false;
std::atomic<long> live = 0;
std::atomic<long> mapped = 0;
std::atomic<long> most_mapped = std::numeric_limits<long>::max();

/// The back end's blocks, since the CUDA runtime calls `free` for its own too.
std::array<std::atomic<void*>, 256> known{};

bool replace_known(void* old_entry, void* new_entry) {
  return std::ranges::any_of(known, [&](std::atomic<void*>& entry) {
    void* expected = old_entry;
    return entry.compare_exchange_strong(expected, new_entry);
  });
}

}  // namespace

void fail_allocation_after(long successes) {
  successes_left = successes;
  if (successes >= 0) has_failed = false;
}

bool allocation_has_failed() { return has_failed; }

long live_allocations() { return live + mapped; }

SmallCard::SmallCard(std::size_t free_bytes) {
  most_mapped = mapped + static_cast<long>(free_bytes);
}
SmallCard::~SmallCard() { most_mapped = std::numeric_limits<long>::max(); }

bool card_refuses(std::size_t bytes) { return mapped + static_cast<long>(bytes) > most_mapped; }

void count_mapping(long bytes) { mapped += bytes; }

bool next_allocation_fails() {
  if (successes_left < 0) return false;
  if (--successes_left >= 0) return false;
  has_failed = true;
  return true;
}

void count_allocations(long change) { live += change; }

}  // namespace tenure::testing

using namespace tenure::testing;

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage,readability-*-naming,*-parameter-name)
extern "C" {

int __real_posix_memalign(void** data, std::size_t alignment, std::size_t bytes);
int __wrap_posix_memalign(void** data, std::size_t alignment, std::size_t bytes) {
  const int status = next_allocation_fails() || card_refuses(bytes)
                         ? ENOMEM
                         : __real_posix_memalign(data, alignment, bytes);
  if (status == 0 && replace_known(nullptr, *data)) count_allocations(1);
  return status;
}

void __real_free(void* data);
void __wrap_free(void* data) {
  if (data != nullptr && replace_known(data, nullptr)) count_allocations(-1);
  __real_free(data);
}

int __real_mprotect(void* data, std::size_t bytes, int protection);
int __wrap_mprotect(void* data, std::size_t bytes, int protection) {
  if (next_allocation_fails() || card_refuses(bytes)) return -1;
  count_mapping(static_cast<long>(bytes));
  return __real_mprotect(data, bytes, protection);
}

// At a fixed place, shared memory is being mapped, and other memory unmapped.
void* __real_mmap(void* data, std::size_t bytes, int protection, int flags, int file, off_t offset);
void* __wrap_mmap(void* data, std::size_t bytes, int protection, int flags, int file,
                  off_t offset) {
  const bool maps = (flags & MAP_SHARED) != 0;
  if (maps && next_allocation_fails()) return MAP_FAILED;
  if ((flags & MAP_FIXED) != 0) count_mapping((maps ? 1 : -1) * static_cast<long>(bytes));
  return __real_mmap(data, bytes, protection, flags, file, offset);
}

}  // extern "C"

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  void* data = nullptr;
  if (next_allocation_fails() ||
      __real_posix_memalign(&data, static_cast<std::size_t>(alignment), bytes) != 0) {
    throw std::bad_alloc();
  }
  count_allocations(1);
  return data;
}
void* operator new(std::size_t bytes) {
  return operator new(bytes, std::align_val_t{alignof(std::max_align_t)});
}
void operator delete(void* data) noexcept {
  count_allocations(data != nullptr ? -1 : 0);
  __real_free(data);
}
void operator delete(void* data, std::size_t /*bytes*/) noexcept { operator delete(data); }
void operator delete(void* data, std::align_val_t /*alignment*/) noexcept { operator delete(data); }
void operator delete(void* data, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(data);
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage,readability-*-naming,*-parameter-name)
