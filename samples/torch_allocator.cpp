// Makes Tenure's pool PyTorch's allocator, through torch.cuda.memory.CUDAPluggableAllocator.
// docs/interop.md shows the Python side. An exception reaches Python as a RuntimeError.
#include <cstddef>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include <cuda_runtime_api.h>

#include <tenure/memory.hpp>

namespace {

using namespace tenure;

struct Block {
  void* data;
  int device;
  cudaStream_t stream;
};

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

  /// Frees a block after other streams' work on it. False if that must wait for a capture to end.
  bool try_free(const Block& block) {
    const Stream& home = stream(block.device, block.stream);
    if (const auto users = other_users.find(block.data); users != other_users.end()) {
      for (cudaStream_t native : users->second) {
        const Stream& user = stream(block.device, native);
        if (home.capturing() || user.capturing()) return false;
        home.wait(user.record());
      }
      other_users.erase(users);
    }
    pool(block.device).deallocate(block.data, home);
    return true;
  }

  std::mutex mutex;
  std::map<int, MemoryPool> pools;
  std::map<std::pair<int, cudaStream_t>, Stream> streams;
  std::unordered_map<void*, std::set<cudaStream_t>> other_users;
  std::deque<Block> unfreed;
};

Allocator& allocator() {
  static auto* const one = new Allocator;  // Never destroyed: Python frees tensors during exit.
  return *one;
}

}  // namespace

extern "C" {

TENURE_API void* tenure_allocate(std::size_t bytes, int device, cudaStream_t stream) {
  Allocator& self = allocator();
  const std::scoped_lock lock(self.mutex);
  return self.pool(device).allocate(bytes, self.stream(device, stream));
}

// Called from destructors. If the device has failed, the next call says so.
TENURE_API void tenure_deallocate(void* data, std::size_t /*bytes*/, int device,
                                  cudaStream_t stream) try {
  Allocator& self = allocator();
  const std::scoped_lock lock(self.mutex);
  self.unfreed.push_back({data, device, stream});
  for (std::size_t left = self.unfreed.size(); left > 0; --left) {
    const Block block = self.unfreed.front();
    self.unfreed.pop_front();
    if (!self.try_free(block)) self.unfreed.push_back(block);
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

/// For Tensor.record_stream.
TENURE_API void tenure_record_stream(void* data, cudaStream_t stream) {
  const std::scoped_lock lock(allocator().mutex);
  if (data != nullptr) allocator().other_users[data].insert(stream);
}

/// The counterpart of torch.cuda.empty_cache.
TENURE_API void tenure_trim(int device) {
  const std::scoped_lock lock(allocator().mutex);
  allocator().pool(device).trim();
}

TENURE_API std::size_t tenure_peak_reserved_bytes(int device) {
  const std::scoped_lock lock(allocator().mutex);
  return allocator().pool(device).stats().peak_reserved_bytes;
}

}  // extern "C"
