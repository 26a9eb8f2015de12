#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

namespace tenure::detail {

struct Block {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  std::byte* slab = nullptr;  ///< Blocks of different slabs never merge.
};

/// The pool's free memory: best fit, with neighbours merged. Pure bookkeeping, and not thread-safe.
///
/// Each block has a *holder*: the one stream whose queued work may still touch it, and which may
/// therefore reuse it at once. A block held by `kIdle` serves any stream.
class FreeBlocks {
 public:
  using Holder = std::uintptr_t;
  static constexpr Holder kIdle = 0;

  void insert(Block block, Holder holder);
  /// Cuts exactly `bytes` from the smallest block of `holder`'s, or else from an idle one.
  std::optional<Block> take(std::size_t bytes, Holder holder);
  std::vector<Block> take_all(Holder holder);
  /// Takes a slab if all of it is idle.
  bool take_slab(std::byte* slab, std::size_t bytes);

 private:
  struct Entry {
    Block block;
    Holder holder;
  };
  using ByAddress = std::map<std::byte*, Entry>;

  Block erase(ByAddress::iterator entry);

  ByAddress by_address_;
  std::set<std::tuple<Holder, std::size_t, std::byte*>> by_size_;
};

}  // namespace tenure::detail
