// Times Tenure's pool and cudaMallocAsync for bench/run.
//
// usage: pools PATTERN owner|traced|used|borrowed_used|raw|resource|cuda_async
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include <tenure/memory/cccl.hpp>

#include "cuda_stream.hpp"
#include "pool_cases.hpp"

namespace {

using namespace bench;

struct TenurePool {
  [[nodiscard]] std::size_t reserved_bytes() const { return pool.stats().peak_reserved_bytes; }

  tenure::MemoryPool pool{tenure::Device::cuda()};
};

struct Borrowed {
  CudaStream native = make_cuda_stream();
  tenure::Stream stream = tenure::Stream::borrow(tenure::Device::cuda(), native.get());

  operator const tenure::Stream&() const { return stream; }
};

struct Own {
  tenure::Stream stream{tenure::Device::cuda()};

  operator const tenure::Stream&() const { return stream; }
};

/// Makes a `PoolPtr`, and takes a guard on it if `kUses`.
template <class Stream, bool kUses>
struct OwnerAllocator : TenurePool {
  using Block = tenure::PoolPtr<std::byte>;

  static Stream make_stream() { return {}; }
  [[nodiscard]] Block allocate(std::size_t bytes, const tenure::Stream& stream) const {
    Block block(pool, bytes, stream);
    if (kUses) require(block.use_on(stream).size() == bytes);
    return block;
  }
  static const void* address(const Block& block) { return block.get(); }
};

struct RawAllocator : TenurePool {
  struct Free {
    const tenure::MemoryPool* pool;
    const tenure::Stream* stream;
    void operator()(void* data) const { pool->deallocate(data, *stream); }
  };
  using Block = std::unique_ptr<void, Free>;

  static Borrowed make_stream() { return {}; }
  [[nodiscard]] Block allocate(std::size_t bytes, const tenure::Stream& stream) const {
    return {pool.allocate(bytes, stream), {&pool, &stream}};
  }
  static const void* address(const Block& block) { return block.get(); }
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
  const std::string_view pattern = argv[1];
  const std::string_view way = argv[2];
  if (way == "owner") {
    time_pattern(pattern, OwnerAllocator<Own, false>());
  } else if (way == "traced") {
    OwnerAllocator<Own, false> traced;
    traced.pool.start_trace();
    const tenure::MemoryTag tag("benchmark");
    time_pattern(pattern, traced);
  } else if (way == "used") {
    time_pattern(pattern, OwnerAllocator<Own, true>());
  } else if (way == "borrowed_used") {
    time_pattern(pattern, OwnerAllocator<Borrowed, true>());
  } else if (way == "raw") {
    time_pattern(pattern, RawAllocator());
  } else if (way == "resource") {
    const TenurePool ours;
    tenure::PoolResource resource(ours.pool);
    time_pattern(pattern, ResourceAllocator<tenure::PoolResource>{
                              resource, [&] { return ours.reserved_bytes(); }});
  } else {
    time_pattern(pattern, AsyncAllocator());
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "pools: " << error.what() << '\n';
  return 1;
}
