#include "free_blocks.hpp"

#include <iterator>

namespace tenure::detail {

Block FreeBlocks::erase(ByAddress::iterator entry) {
  const auto [block, holder] = entry->second;
  by_size_.erase({holder, block.bytes, block.data});
  by_address_.erase(entry);
  return block;
}

void FreeBlocks::insert(Block block, Holder holder) {
  const auto may_absorb = [&](const Entry& other) {
    return other.block.slab == block.slab && (other.holder == holder || other.holder == kIdle);
  };

  if (const auto next = by_address_.find(block.data + block.bytes);
      next != by_address_.end() && may_absorb(next->second)) {
    block.bytes += erase(next).bytes;
  }
  if (const auto after = by_address_.lower_bound(block.data); after != by_address_.begin()) {
    const auto previous = std::prev(after);
    const Block before = previous->second.block;
    if (before.data + before.bytes == block.data && may_absorb(previous->second)) {
      erase(previous);
      block = {before.data, before.bytes + block.bytes, block.slab};
    }
  }

  by_address_.emplace(block.data, Entry{block, holder});
  by_size_.emplace(holder, block.bytes, block.data);
}

std::optional<Block> FreeBlocks::take(std::size_t bytes, Holder holder) {
  for (const Holder candidate : {holder, kIdle}) {
    const auto fit = by_size_.lower_bound({candidate, bytes, nullptr});
    if (fit == by_size_.end() || std::get<0>(*fit) != candidate) continue;
    const Block whole = erase(by_address_.find(std::get<2>(*fit)));
    if (whole.bytes > bytes) {
      insert({whole.data + bytes, whole.bytes - bytes, whole.slab}, candidate);
    }
    return Block{whole.data, bytes, whole.slab};
  }
  return std::nullopt;
}

std::vector<Block> FreeBlocks::take_all(Holder holder) {
  std::vector<Block> blocks;
  for (;;) {
    const auto first = by_size_.lower_bound({holder, 0, nullptr});
    if (first == by_size_.end() || std::get<0>(*first) != holder) return blocks;
    blocks.push_back(erase(by_address_.find(std::get<2>(*first))));
  }
}

bool FreeBlocks::take_slab(std::byte* slab, std::size_t bytes) {
  if (!by_size_.contains({kIdle, bytes, slab})) return false;
  erase(by_address_.find(slab));
  return true;
}

}  // namespace tenure::detail
