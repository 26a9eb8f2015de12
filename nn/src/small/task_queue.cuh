#pragma once

#include <cstdint>

#include <tenure/internal/kernel_order.cuh>

namespace tenure::detail {

/// Hands out tasks in order to whichever blocks are running. A *phase* has as many tasks as the
/// grid has blocks, and starts when the one before it has ended. A barrier across the grid would
/// instead wait for a block that has no room beside another stream's kernel.
///
/// It lives in shared memory, and all the block calls its functions. It takes its first task while
/// the kernel before it ends, so it admits the next kernel only by ending.
class TaskQueue {
 public:
  /// The counter is zero between launches. Its halves count the tasks taken and those done.
  __device__ void start(std::uint64_t* counter, int phases) {
    if (threadIdx.x == 0) {
      counter_ = __cvta_generic_to_global(counter);
      phases_ = phases;
      phase_ = 0;
      settle(add<false>(1));
    }
    await_earlier_kernel();
    __syncthreads();
  }

  __device__ void finish_task() {
    __syncthreads();
    if (threadIdx.x == 0) {
      // No task waits for those of the last phase.
      settle(phase_ + 1 < phases_ ? add<true>(kOneDone + 1) + kOneDone : add<false>(1));
    }
    __syncthreads();
  }

  [[nodiscard]] __device__ bool has_task() const { return phase_ < phases_; }
  [[nodiscard]] __device__ int phase() const { return phase_; }
  [[nodiscard]] __device__ int place_in_phase() const { return place_; }

 private:
  static constexpr std::uint64_t kOneDone = std::uint64_t{1} << 32;

  template <bool kReleases>
  [[nodiscard]] __device__ std::uint64_t add(std::uint64_t step) const {
    if constexpr (kReleases) asm volatile("fence.acq_rel.gpu;" ::: "memory");
    std::uint64_t before = 0;  // NOLINT(misc-const-correctness): the instruction writes it.
    asm volatile("atom.acquire.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(before)
                 : "l"(counter_), "l"(step)
                 : "memory");
    return before;
  }

  /// Notes the task that the counter gave, and waits for its phase.
  __device__ void settle(std::uint64_t seen) {
    const auto task = static_cast<unsigned>(seen);
    int phase = phase_;
    while (task >= (phase + 1) * gridDim.x) ++phase;
    const unsigned before = phase * gridDim.x;
    phase_ = phase;
    place_ = static_cast<int>(task - before);
    if (phase < phases_) {
      while (seen / kOneDone < before)
        asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(seen) : "l"(counter_) : "memory");
    } else if (task + 1 == before + gridDim.x) {  // The last block to leave.
      asm volatile("st.relaxed.gpu.global.u64 [%0], 0; fence.acq_rel.gpu;" ::"l"(counter_)
                   : "memory");
    }
  }

  std::size_t counter_;
  int phases_;
  int phase_;
  int place_;
};

}  // namespace tenure::detail
