#include "debug_pool.hpp"

#include <algorithm>
#include <list>
#include <optional>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>

namespace tenure::detail {
namespace {

constexpr std::size_t kFenceBytes = 2 * kAlignment;
constexpr std::byte kPattern{0xFB};
/// Dropped blocks are watched until they make up more than this; the latest always is.
constexpr std::size_t kWatchedBytes = std::size_t{256} << 20;
/// What even an empty one counts for, which bounds their number.
constexpr std::size_t kSmallestWeight = std::size_t{64} << 10;

/// A block's memory with its fences, which starts out as the pattern throughout.
class FencedBlock {
 public:
  FencedBlock(Device device, MemoryKind kind, std::size_t bytes, std::size_t alignment,
              const Provenance& provenance, std::uint64_t stream_id)
      : lead_bytes_(std::max(kFenceBytes, alignment)),
        memory_(detail::allocate(device, kind, lead_bytes_ + bytes + kFenceBytes, 1,
                                 Alignment(alignment))),
        handler_(handler_of(memory_)),
        info_{data(), bytes, stream_id, BlockState::live, bytes, provenance} {
    paint();
  }

  [[nodiscard]] std::byte* data() const noexcept { return memory_.data + lead_bytes_; }
  [[nodiscard]] const BlockInfo& info() const noexcept { return info_; }
  [[nodiscard]] LiveBlock about() const noexcept {
    return {data(), info_.bytes, info_.provenance.site};
  }

  void paint() const { paint(0, memory_.bytes); }

  /// Describes a write outside the block or, if it was dropped, in it. Each is found once.
  [[nodiscard]] std::optional<std::string> find_damage(bool was_dropped) const {
    if (was_dropped) return find_damage("a write after free", 0, memory_.bytes);
    const auto before = find_damage("an underrun", 0, lead_bytes_);
    const auto after = find_damage("an overrun", lead_bytes_ + info_.bytes, kFenceBytes);
    return before ? before : after;
  }

 private:
  // Straight to the back end, since a block may be made during a capture.
  void paint(std::size_t offset, std::size_t bytes) const {
    backend_of(handler_).fill(handler_, {memory_.data + offset, bytes}, {&kPattern, 1});
  }

  [[nodiscard]] std::optional<std::string> find_damage(const char* kind, std::size_t offset,
                                                       std::size_t bytes) const {
    std::vector<std::byte> seen(bytes);
    backend_of(handler_).copy(handler_, {seen.data(), memory_.data + offset, bytes});
    const auto bad = std::ranges::find_if(seen, [](std::byte byte) { return byte != kPattern; });
    if (bad == seen.end()) return std::nullopt;
    paint(offset, bytes);
    const auto place = (bad - seen.begin()) + static_cast<std::ptrdiff_t>(offset - lead_bytes_);
    return text(kind, " at byte ", place, " of the ", about());
  }

  /// The first fence, which is long enough to keep the block aligned.
  std::size_t lead_bytes_;
  Region memory_;
  Device handler_;
  BlockInfo info_;
};

class DebugPool final : public PoolState {
 public:
  using PoolState::PoolState;

  [[nodiscard]] PoolStats stats() override {
    const std::scoped_lock lock(mutex_);
    return stats_;
  }

  [[nodiscard]] std::vector<BlockInfo> blocks() override {
    const std::scoped_lock lock(mutex_);
    std::vector<BlockInfo> all(live_.size());
    std::ranges::transform(live_, all.begin(), &FencedBlock::info);
    return all;
  }

  void trim(Waiting /*waiting*/) override { stop_watching_above(0); }

  void reset_peak() override {
    const std::scoped_lock lock(mutex_);
    stats_.peak_bytes = stats_.live_bytes;
    stats_.peak_reserved_bytes = stats_.reserved_bytes;
  }

  // No stream is waited for, so a stray write that is still queued is found by a later check.
  void check() override {
    const std::scoped_lock lock(mutex_);
    for (const FencedBlock& block : live_) note(block.find_damage(false));
    for (const FencedBlock& block : dropped_) note(block.find_damage(true));
    if (!findings_.empty()) fail<MemoryCorruption>("Pool::check", std::exchange(findings_, {}));
  }

  [[nodiscard]] std::vector<LiveBlock> live_blocks() override {
    const std::scoped_lock lock(mutex_);
    std::vector<LiveBlock> blocks(live_.size());
    std::ranges::transform(live_, blocks.begin(), &FencedBlock::about);
    return blocks;
  }

 private:
  using Blocks = std::list<FencedBlock>;

  AllocationPtr try_allocate(std::size_t bytes, std::size_t alignment, const StreamPtr& stream,
                             const Provenance& provenance) override {
    run_deferred();
    for (bool is_last_try = false;; is_last_try = true) {
      try {
        return AllocationPtr(new DebugAllocation(*this, bytes, alignment, stream, provenance));
      } catch (const OutOfMemory&) {
        if (is_last_try) return {};
        run_deferred(Waiting::yes);
        trim(Waiting::yes);
      }
    }
  }

  class DebugAllocation final : public DeferringAllocation {
   public:
    DebugAllocation(DebugPool& pool, std::size_t bytes, std::size_t alignment,
                    const StreamPtr& stream, const Provenance& provenance)
        : pool_(pool.shared_from_this(), &pool),
          stream_(stream),
          block_(pool.admit(bytes, alignment, provenance, id_of(stream))) {
      start({bytes > 0 ? block_->data() : nullptr, bytes, alignment}, pool.kind(), stream.get());
    }
    ~DebugAllocation() override {
      finish_all_work();
      // Its untracked work is in order too, as in any pool.
      if (stream_) stream_->finish(stream_->known_work());
      pool_->note_drop(*this, id_of(stream_), block_->info().provenance);
      pool_->retire(block_);
    }

    [[nodiscard]] Origin origin() const override { return {pool_.get(), stream_}; }

   private:
    std::shared_ptr<DebugPool> pool_;
    StreamPtr stream_;
    Blocks::iterator block_;
  };

  Blocks::iterator admit(std::size_t bytes, std::size_t alignment, const Provenance& provenance,
                         std::uint64_t stream_id) {
    Blocks fresh;  // Before the lock: freeing memory waits for the device.
    if (bytes <= limit_bytes())
      fresh.emplace_back(device(), kind(), bytes, alignment, provenance, stream_id);
    Blocks oldest;
    const std::scoped_lock lock(mutex_);
    while (bytes > limit_bytes() - stats_.reserved_bytes && !dropped_.empty())
      stop_watching(oldest);
    if (bytes > limit_bytes() - stats_.reserved_bytes) throw OutOfMemory("over the limit");
    stats_.live_bytes += bytes;
    stats_.reserved_bytes += bytes;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
    stats_.peak_reserved_bytes = std::max(stats_.peak_reserved_bytes, stats_.reserved_bytes);
    stats_.allocations += bytes > 0 ? 1 : 0;
    live_.splice(live_.end(), fresh);
    return std::prev(live_.end());
  }

  void retire(Blocks::iterator block) noexcept {
    const std::size_t bytes = block->about().bytes;
    {
      const std::scoped_lock lock(mutex_);
      ignoring_errors([&] { note(block->find_damage(false)); });
      ignoring_errors([&] { block->paint(); });
      stats_.live_bytes -= bytes;
      watched_bytes_ += weight_of(*block);
      dropped_.splice(dropped_.end(), live_, block);
    }
    stop_watching_above(std::max(kWatchedBytes, bytes + kSmallestWeight));
  }

  void stop_watching_above(std::size_t bytes) noexcept {
    Blocks oldest;  // Before the lock, as in `admit`.
    const std::scoped_lock lock(mutex_);
    while (watched_bytes_ > bytes) stop_watching(oldest);
  }

  /// Moves the oldest dropped block to `unwatched`. Needs the lock.
  void stop_watching(Blocks& unwatched) noexcept {
    const FencedBlock& block = dropped_.front();
    ignoring_errors([&] { note(block.find_damage(true)); });
    watched_bytes_ -= weight_of(block);
    stats_.reserved_bytes -= block.about().bytes;
    unwatched.splice(unwatched.end(), dropped_, dropped_.begin());
  }

  static std::size_t weight_of(const FencedBlock& block) noexcept {
    return block.about().bytes + kSmallestWeight;
  }

  void note(const std::optional<std::string>& finding) {
    if (finding) findings_.append(findings_.empty() ? "" : "; ").append(*finding);
  }

  std::mutex mutex_;
  PoolStats stats_;
  Blocks live_;
  Blocks dropped_;
  std::size_t watched_bytes_ = 0;
  std::string findings_;
};

}  // namespace

std::shared_ptr<PoolState> make_debug_pool(const char* operation, Device device, MemoryKind kind,
                                           const PoolOptions& options) {
  return make_deferring<DebugPool>(operation, device, kind, options);
}

}  // namespace tenure::detail
