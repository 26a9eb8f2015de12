// Times RMM's pool, through its raw calls. bench/run compiles this against the installed wheel.
//
// usage: rmm_pool CASE
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "cuda_stream.hpp"
#include "pool_cases.hpp"

namespace {

using namespace bench;

struct RmmAllocator {
  struct Free {
    rmm::mr::pool_memory_resource* pool;
    cudaStream_t stream;
    std::size_t bytes;
    void operator()(void* data) const { pool->deallocate(stream, data, bytes, 256); }
  };
  using Block = std::unique_ptr<void, Free>;

  static CudaStream make_stream() { return make_cuda_stream(); }
  Block allocate(std::size_t bytes, const CudaStream& stream) {
    return {pool.allocate(stream.get(), bytes, 256), {&pool, stream.get(), bytes}};
  }
  static const void* address(const Block& block) { return block.get(); }
  [[nodiscard]] std::size_t reserved_bytes() const { return pool.pool_size(); }

  rmm::mr::pool_memory_resource pool{rmm::mr::cuda_memory_resource(), 0};
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("run this through bench/run");
  RmmAllocator allocator;
  time_pool_case(argv[1], allocator);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "rmm_pool: " << error.what() << '\n';
  return 1;
}
