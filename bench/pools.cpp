// Times Tenure's pool and cudaMallocAsync for bench/run.
//
// usage: pools CASE tenure|cuda_async
#include <tenure/memory.hpp>

#include "cuda_stream.hpp"
#include "pool_cases.hpp"

namespace {

using namespace bench;

struct TenureAllocator {
  using Block = tenure::PoolPtr<std::byte>;

  [[nodiscard]] tenure::Stream make_stream() const { return tenure::Stream(pool.device()); }
  [[nodiscard]] Block allocate(std::size_t bytes, const tenure::Stream& stream) const {
    return {pool, bytes, stream};
  }
  static const void* address(const Block& block) { return block.get(); }
  [[nodiscard]] std::size_t reserved_bytes() const { return pool.stats().peak_reserved_bytes; }

  tenure::MemoryPool pool{tenure::Device::cuda()};
};

struct AsyncAllocator {
  struct Free {
    cudaStream_t stream;
    void operator()(void* data) const { cudaFreeAsync(data, stream); }
  };
  using Block = std::unique_ptr<void, Free>;

  AsyncAllocator() {
    std::uint64_t keep_all = UINT64_MAX;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  }

  static CudaStream make_stream() { return make_cuda_stream(); }
  static Block allocate(std::size_t bytes, const CudaStream& stream) {
    void* data = nullptr;
    check(cudaMallocAsync(&data, bytes, stream.get()));
    return {data, {stream.get()}};
  }
  static const void* address(const Block& block) { return block.get(); }
  [[nodiscard]] std::size_t reserved_bytes() const {
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &bytes));
    return bytes;
  }

  cudaMemPool_t pool = nullptr;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("run this through bench/run");
  if (std::string_view(argv[2]) == "tenure") {
    TenureAllocator allocator;
    time_pool_case(argv[1], allocator);
  } else {
    AsyncAllocator allocator;
    time_pool_case(argv[1], allocator);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "pools: " << error.what() << '\n';
  return 1;
}
