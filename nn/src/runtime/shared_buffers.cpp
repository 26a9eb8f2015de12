#include "shared_buffers.hpp"

#include <algorithm>
#include <utility>

#include <tenure/memory/error.hpp>

namespace tenure::detail {

ProgramMemory::ProgramMemory(std::shared_ptr<SharedBuffers> shared, std::int64_t rows,
                             std::function<bool()> make_room)
    : shared_(std::move(shared)), rows_(rows), make_room_(std::move(make_room)) {
  if (rows > shared_->rows) *shared_ = {.rows = rows};
  untaken_ = shared_->by_size;
}

Bytes ProgramMemory::take(std::size_t bytes, const MemoryPool& pool, const Stream& stream) {
  // Taking the smallest that fits leaves one for each later request, if any choice does.
  const auto first_fit = [bytes](std::vector<Bytes>& buffers) {
    return std::ranges::lower_bound(buffers, bytes, {},
                                    [](const Bytes& own) { return own.size(); });
  };
  if (const auto fitting = first_fit(untaken_); fitting != untaken_.end()) {
    Bytes taken = fitting->slice(0, bytes);
    untaken_.erase(fitting);
    return taken;
  }
  Bytes made = allocate(bytes, pool, stream);
  if (rows_ == shared_->rows) shared_->by_size.insert(first_fit(shared_->by_size), made);
  return made;
}

Bytes ProgramMemory::scratch(std::size_t index, std::size_t bytes, const MemoryPool& pool,
                             const Stream& stream) {
  Bytes& shared = shared_->scratch.at(index);
  if (shared.size() < bytes) shared = allocate(bytes, pool, stream);
  return shared;
}

Bytes ProgramMemory::allocate(std::size_t bytes, const MemoryPool& pool,
                              const Stream& stream) const {
  const auto attempt = [&] { return PoolPtr<std::byte>(pool, bytes, stream).slice(0, bytes); };
  try {
    return attempt();
  } catch (const OutOfMemory&) {
    if (!make_room_ || !make_room_()) throw;
  }
  return attempt();
}

}  // namespace tenure::detail
