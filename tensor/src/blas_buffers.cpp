#include "blas_buffers.hpp"

#include <algorithm>
#include <vector>

#include <omp.h>

#include <tenure/internal/fail.hpp>

#if TENURE_RESERVES_BLAS_BUFFERS
#include <tenure/internal/blas_room.hpp>

extern "C" {
void* blas_memory_alloc(int position);
void blas_memory_free(void* buffer);
}
#endif

namespace tenure::detail {
namespace {

/// The number of buffers that OpenBLAS now holds for callers, or 0 if it may map what it likes.
std::size_t map_blas_buffers() {
#if TENURE_RESERVES_BLAS_BUFFERS
  if (!address_space_is_limited()) return 0;
  if (!has_room_for_blas_buffers(1)) {
    fail<OutOfMemory>("matmul", "out of memory: OpenBLAS needs ", kBlasBufferBytes >> 20,
                      " MiB more address space than the process's limit (ulimit -v or -d) leaves");
  }
  std::vector<void*> buffers;
  const auto wanted = static_cast<std::size_t>(std::min(omp_get_max_threads(), kMaxBlasCalls));
  buffers.reserve(wanted);
  do {  // Further ones only add speed, so they leave the program most of the room.
    buffers.push_back(blas_memory_alloc(0));
  } while (buffers.size() < wanted && has_room_for_blas_buffers(3 * buffers.size()));
  for (void* buffer : buffers) blas_memory_free(buffer);
  return buffers.size();
#else
  return 0;
#endif
}

std::vector<std::mutex>& blas_turns() {
  // Never destroyed: static objects may multiply during exit.
  static auto* const turns = new std::vector<std::mutex>(map_blas_buffers());
  return *turns;
}

}  // namespace

void reserve_blas_buffers() { blas_turns(); }

std::unique_lock<std::mutex> take_blas_buffer() {
  std::vector<std::mutex>& turns = blas_turns();
  if (turns.empty()) return {};
  return std::unique_lock(turns[omp_get_thread_num() % turns.size()]);
}

}  // namespace tenure::detail
