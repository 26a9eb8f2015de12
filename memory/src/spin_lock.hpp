#pragma once

#include <atomic>
#include <thread>

namespace tenure::detail {

/// For sections of some dozen instructions. Unlike a mutex, it unlocks with a plain store.
class SpinLock {
 public:
  void lock() noexcept {
    while (locked_.exchange(true, std::memory_order_acquire)) {
      for (int spins = 0; locked_.load(std::memory_order_relaxed); ++spins) {
        if (spins >= kSpinsBeforeYielding) std::this_thread::yield();
      }
    }
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  static constexpr int kSpinsBeforeYielding = 1000;
  std::atomic<bool> locked_ = false;
};

}  // namespace tenure::detail
