#include "neighbours.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "pool/pool_state.hpp"

namespace tenure::detail {

bool trim_neighbours(Device place, std::size_t bytes, const PoolState* asking, Waiting waiting) {
  if (!may_block()) return false;
  std::vector<std::shared_ptr<PoolState>> givers;
  std::size_t spare_bytes = 0;
  for (const std::weak_ptr<PoolState>& listed : Neighbour::copy_of_all()) {
    std::shared_ptr<PoolState> pool = listed.lock();
    if (!pool || pool.get() == asking || place_of(pool->device(), pool->kind()) != place) continue;
    const std::size_t own = pool->spare_bytes();
    if (own == 0) continue;
    spare_bytes += own;
    givers.push_back(std::move(pool));
  }
  if (givers.empty() || bytes > spare_bytes + backend_of(place).obtainable_memory(place))
    return false;
  for (const auto& pool : givers) pool->trim(waiting);
  return true;
}

void obtain_or_fail(const char* operation, Device device, MemoryKind kind, std::size_t bytes,
                    const std::function<bool()>& attempt) {
  if (attempt()) return;
  run_deferred(Waiting::yes);
  if (attempt()) return;
  for (const Waiting waiting : {Waiting::no, Waiting::yes}) {
    if (trim_neighbours(place_of(device, kind), bytes, nullptr, waiting) && attempt()) return;
  }
  fail<OutOfMemory>(operation, "out of memory on ", device, ": requested ", bytes, " bytes");
}

}  // namespace tenure::detail
