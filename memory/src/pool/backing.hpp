#pragma once

#include <map>
#include <memory>
#include <vector>

#include "block_heap.hpp"
#include "memory/src/backend/backend.hpp"

namespace tenure::detail {

/// All the memory that a pool has from its device, and the part of it that no stream holds.
///
/// It maps pages into one range of addresses where it can. Neighbours then always merge, and idle
/// pages anywhere can be given back to make room for a large block. Otherwise it takes slabs. Not
/// thread-safe.
class Backing {
 public:
  /// The GPU's large page: the driver rounds big allocations up to this anyway.
  static constexpr std::size_t kUnit = std::size_t{2} << 20;

  Backing(Device device, MemoryKind kind, const PoolOptions& options) noexcept;
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  ~Backing();

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::size_t limit_bytes() const noexcept { return limit_bytes_; }
  [[nodiscard]] std::size_t peak_bytes() const noexcept { return peak_bytes_; }

  /// An idle block of at least `bytes`, and of a unit if it can; empty if there is none.
  [[nodiscard]] BlockList take(std::size_t bytes);
  /// The idle block that new pages would lengthen, if there is one.
  [[nodiscard]] BlockList take_last() noexcept;
  /// No queued work may touch these.
  void put(BlockList blocks) noexcept { idle_.add(std::move(blocks)); }

  /// New memory that makes a block of `bytes`, alone or with the caller's free `tail`, which is
  /// smaller. Empty if the device or the limit does not allow it.
  [[nodiscard]] BlockList grow(std::size_t bytes, std::span<std::byte> tail);
  /// Gives up all that is idle, in the pieces that it came in. Slabs are freed with `slabs`, which
  /// the caller drops outside its lock, as that may wait for the device.
  void shrink(std::vector<std::shared_ptr<void>>& slabs);

 private:
  struct Piece {
    std::size_t bytes;
    /// Frees a slab. Null for mapped pages.
    std::shared_ptr<void> slab;
  };
  using Pieces = std::map<std::byte*, Piece>;

  BlockList map_pages(std::size_t bytes, std::span<std::byte> tail);
  bool map_pieces(std::span<std::byte> pages);
  BlockList add_slab(std::size_t bytes);
  void release_pieces(std::span<std::byte> memory) noexcept;

  const Device device_;
  const MemoryKind kind_;
  const std::size_t limit_bytes_;
  bool wants_addresses_;
  std::size_t capacity_ = 0;
  std::size_t bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  std::unique_ptr<AddressRange> range_;
  BlockHeap unmapped_;
  BlockHeap idle_;
  Pieces pieces_;
};

}  // namespace tenure::detail
