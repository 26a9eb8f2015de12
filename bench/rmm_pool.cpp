// Times RMM's pool or arena, through its raw calls. bench/run compiles this against the installed
// wheel.
//
// usage: rmm_pool PATTERN pool|arena
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "pool_cases.hpp"

int main(int argc, char** argv) try {
  using namespace bench;
  if (argc != 3) throw std::invalid_argument("run this through bench/run");
  if (std::string_view(argv[2]) == "pool") {
    rmm::mr::pool_memory_resource pool(rmm::mr::cuda_memory_resource(), 0);
    time_pattern(argv[1],
                 ResourceAllocator<decltype(pool)>{pool, [&] { return pool.pool_size(); }});
  } else {
    constexpr std::size_t kBytes = std::size_t{4} << 30;  // An arena cannot grow.
    rmm::mr::arena_memory_resource arena(rmm::mr::cuda_memory_resource(), kBytes);
    time_pattern(argv[1], ResourceAllocator<decltype(arena)>{arena, [] { return kBytes; }});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "rmm_pool: " << error.what() << '\n';
  return 1;
}
