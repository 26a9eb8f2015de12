#include "backing.hpp"

#include <algorithm>
#include <utility>

#include <gsl/util>

#include "memory/src/backend/restrictions.hpp"
#include "memory/src/round_up.hpp"

namespace tenure::detail {
namespace {

/// Each piece costs driver calls, but is given back only as a whole. So growth is cut into about
/// this many, each a small part of the most that the pool can hold.
constexpr std::size_t kPiecesPerGrowth = 8;
constexpr std::size_t kPiecesPerPool = 256;
constexpr std::size_t kMaxPieceBytes = std::size_t{32} << 20;

struct Slab {
  Slab(Device where, MemoryKind of_kind, std::size_t bytes)
      : device(where), kind(of_kind), data(backend_of(device).allocate(device, kind, bytes)) {}
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    if (data != nullptr) backend_of(device).release(device, kind, data);
  }

  Device device;
  MemoryKind kind;
  std::byte* data;
};

}  // namespace

Backing::Backing(Device device, MemoryKind kind, const PoolOptions& options) noexcept
    : device_(device),
      kind_(kind),
      limit_bytes_(options.limit_bytes / kAlignment * kAlignment),
      wants_addresses_(options.virtual_memory && kind == MemoryKind::device) {}

Backing::~Backing() {
  for (const auto& [data, piece] : pieces_) {
    if (!piece.slab) range_->unmap({data, piece.bytes});
  }
}

BlockList Backing::take(std::size_t bytes) {
  Block* fit = idle_.find(bytes);
  if (fit == nullptr) return {};
  return idle_.detach(idle_.take(fit, 0, std::min(std::max(bytes, kUnit), fit->bytes)));
}

BlockList Backing::take_last() noexcept {
  Block* last = idle_.highest();
  const Block* next_pages = unmapped_.highest();
  if (last == nullptr || next_pages == nullptr || last->end() != next_pages->data) return {};
  return idle_.detach(last);
}

BlockList Backing::grow(std::size_t bytes, std::span<std::byte> tail) {
  if (std::exchange(wants_addresses_, false)) {
    // Twice the memory, so that the gaps which `shrink` leaves seldom use the addresses up.
    capacity_ = std::min(backend_of(device_).capacity(device_), limit_bytes_);
    auto range = backend_of(device_).reserve_addresses(device_, 2 * capacity_);
    if (range) unmapped_.add({range->addresses(), nullptr});
    range_ = std::move(range);
  }
  BlockList blocks = range_ && bytes <= capacity_ ? map_pages(bytes, tail) : BlockList();
  if (!blocks) blocks = add_slab(bytes);
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  return blocks;
}

BlockList Backing::map_pages(std::size_t bytes, std::span<std::byte> tail) {
  std::size_t size = round_up(bytes - tail.size(), range_->page_bytes());
  Block* gap = unmapped_.highest();
  if (gap == nullptr || gap->data != tail.data() + tail.size() || gap->bytes < size) {
    size = round_up(bytes, range_->page_bytes());
    gap = unmapped_.find(size);
  }
  if (gap == nullptr || size > limit_bytes_ - bytes_) return {};

  BlockList blocks = unmapped_.detach(unmapped_.take(gap, 0, size));
  const std::span pages(blocks.front().data, size);
  const auto undo = gsl::finally([&] {
    if (!blocks) return;
    release_pieces(pages);
    unmapped_.add(std::move(blocks));
  });
  if (!map_pieces(pages)) return {};
  return std::exchange(blocks, {});
}

bool Backing::map_pieces(std::span<std::byte> pages) {
  const std::size_t most = round_up(
      std::min({pages.size() / kPiecesPerGrowth, (capacity_ / kPiecesPerPool) + 1, kMaxPieceBytes}),
      range_->page_bytes());
  while (!pages.empty()) {
    const auto piece = pages.first(std::min(most, pages.size()));
    Pieces entry{{piece.data(), {piece.size(), nullptr}}};  // Made first, as that may throw.
    if (!range_->map(piece)) return false;
    pieces_.merge(entry);
    bytes_ += piece.size();
    pages = pages.subspan(piece.size());
  }
  return true;
}

BlockList Backing::add_slab(std::size_t bytes) {
  const std::size_t room = limit_bytes_ - bytes_;
  if (bytes > room) return {};
  const std::size_t size = std::min(round_up(bytes, kUnit), room);
  const auto slab = make_deferring<Slab>(device_, kind_, size);
  if (slab->data == nullptr) return {};
  BlockList blocks({slab->data, size}, slab->data);
  pieces_.emplace(slab->data, Piece{size, slab});
  bytes_ += size;
  return blocks;
}

void Backing::release_pieces(std::span<std::byte> memory) noexcept {
  auto piece = pieces_.lower_bound(memory.data());
  while (piece != pieces_.end() && piece->first < memory.data() + memory.size()) {
    if (!piece->second.slab) range_->unmap({piece->first, piece->second.bytes});
    bytes_ -= piece->second.bytes;
    piece = pieces_.erase(piece);
  }
}

void Backing::shrink(std::vector<std::shared_ptr<void>>& slabs) {
  const auto tidy = gsl::finally([this] { idle_.drop_spares(); });
  for (Block* next = idle_.highest(); next != nullptr;) {
    Block* block = std::exchange(next, next->lower);
    // The pieces that lie wholly within the block.
    const auto first = pieces_.lower_bound(block->data);
    std::size_t size = 0;
    for (auto piece = first; piece != pieces_.end(); ++piece) {
      if (piece->first + piece->second.bytes > block->end()) break;
      size += piece->second.bytes;
      if (piece->second.slab) slabs.push_back(piece->second.slab);
    }
    if (size == 0) continue;

    BlockList unused = idle_.detach(idle_.take(block, first->first - block->data, size));
    release_pieces({unused.front().data, size});
    if (unused.front().slab == nullptr) unmapped_.add(std::move(unused));
  }
}

}  // namespace tenure::detail
