#include "raw_blocks.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace tenure::detail {
namespace {

/// Fibonacci hashing: the high bits depend on all of the address.
std::uint64_t hash_of(const void* data) noexcept {
  return (reinterpret_cast<std::uintptr_t>(data) / kAlignment) * 0x9E37'79B9'7F4A'7C15U;
}

AllocationPtr& bucket_of(std::vector<AllocationPtr>& buckets, const void* data) noexcept {
  return buckets[(hash_of(data) >> 32U) & (buckets.size() - 1)];
}

void chain(std::vector<AllocationPtr>& buckets, AllocationPtr allocation) noexcept {
  AllocationPtr& first = bucket_of(buckets, allocation->data());
  allocation->next_raw_block() = std::move(first);
  first = std::move(allocation);
}

AllocationPtr unchain(AllocationPtr& link) noexcept {
  AllocationPtr allocation = std::move(link);
  link = std::move(allocation->next_raw_block());
  return allocation;
}

}  // namespace

inline RawBlocks::Shard& RawBlocks::shard_of(const void* data) noexcept {
  return shards_[hash_of(data) >> 56U];
}

void RawBlocks::grow(Buckets& buckets) {
  constexpr std::size_t kFirstBuckets = 16;
  Buckets more(std::max(kFirstBuckets, 2 * buckets.size()));
  for (AllocationPtr& first : buckets) {
    while (first) chain(more, unchain(first));
  }
  buckets.swap(more);
}

void RawBlocks::add(AllocationPtr allocation) {
  Shard& shard = shard_of(allocation->data());
  const std::scoped_lock lock(shard.lock);
  if (shard.buckets.empty()) grow(shard.buckets);
  if (++shard.size > shard.buckets.size()) ignoring_errors([&] { grow(shard.buckets); });
  chain(shard.buckets, std::move(allocation));
}

AllocationPtr RawBlocks::take(const void* data) noexcept {
  Shard& shard = shard_of(data);
  const std::scoped_lock lock(shard.lock);
  if (shard.size == 0) return {};
  AllocationPtr* link = &bucket_of(shard.buckets, data);
  while (*link && (*link)->data() != data) link = &(*link)->next_raw_block();
  if (!*link) return {};
  --shard.size;
  return unchain(*link);
}

}  // namespace tenure::detail
