// Makes Tenure's pool PyTorch's allocator, through torch.cuda.memory.CUDAPluggableAllocator.
// docs/interop.md shows the Python side. An exception reaches Python as a RuntimeError.
#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include <cuda_runtime_api.h>

#include <tenure/memory.hpp>

namespace {

using namespace tenure;

struct Allocator {
  /// PyTorch never destroys its streams, so each is borrowed once. Its stream 0 is the legacy one.
  const Stream& stream(int device, cudaStream_t native) {
    auto known = streams.find({device, native});
    if (known == streams.end()) {
      const Stream borrowed =
          Stream::borrow(Device::cuda(device), native != nullptr ? native : cudaStreamLegacy);
      known = streams.emplace(std::pair(device, native), borrowed).first;
    }
    return known->second;
  }

  const MemoryPool& pool(int device) {
    return pools.try_emplace(device, Device::cuda(device)).first->second;
  }

  std::mutex mutex;
  std::map<int, MemoryPool> pools;
  std::map<std::pair<int, cudaStream_t>, Stream> streams;
  std::unordered_map<void*, std::set<cudaStream_t>> other_users;
};

Allocator& allocator() {
  static auto* const one = new Allocator;  // Never destroyed: Python frees tensors during exit.
  return *one;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* tenure_allocate(std::size_t bytes, int device, cudaStream_t stream) {
  Allocator& self = allocator();
  const std::scoped_lock lock(self.mutex);
  return self.pool(device).allocate(bytes, self.stream(device, stream));
}

// Called from destructors. If the device has failed, the block is lost and the next call says so.
void tenure_deallocate(void* data, std::size_t /*bytes*/, int device, cudaStream_t stream) try {
  Allocator& self = allocator();
  const std::scoped_lock lock(self.mutex);
  const Stream& home = self.stream(device, stream);
  if (const auto users = self.other_users.extract(data)) {
    for (cudaStream_t user : users.mapped()) home.wait(self.stream(device, user).record());
  }
  self.pool(device).deallocate(data, home);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

/// For Tensor.record_stream.
void tenure_record_stream(void* data, cudaStream_t stream) {
  const std::scoped_lock lock(allocator().mutex);
  if (data != nullptr) allocator().other_users[data].insert(stream);
}

std::size_t tenure_peak_reserved_bytes(int device) {
  const std::scoped_lock lock(allocator().mutex);
  return allocator().pool(device).stats().peak_reserved_bytes;
}

}  // extern "C"
#pragma GCC visibility pop
