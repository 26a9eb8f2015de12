// Patterns of allocation, named and generated, against the pool's bound on reserved memory.
#include <cmath>
#include <deque>
#include <random>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::size_t bound_for(std::size_t peak_live) { return (peak_live * 13 / 10) + (64 * kMiB); }

void check_bound(const Pool& pool) {
  const PoolStats stats = pool.stats();
  BOOST_CHECK_LE(stats.peak_reserved_bytes, bound_for(stats.peak_bytes));
}

/// Each round makes a longer temporary, keeps a block beside it, and drops the temporary.
template <class Make>
void grow_beside_kept(int rounds, std::size_t step, std::size_t kept_bytes, const Make& make) {
  std::vector<decltype(make(1))> kept;
  for (int round = 1; round <= rounds; ++round) {
    const auto temporary = make(round * step);
    kept.push_back(make(kept_bytes));
  }
}

/// Runs random phases of ordinary patterns. Each block has a tag at both ends, which is read back
/// in stream order before the drop, so blocks that overlap or move too early show.
class PatternRun {
 public:
  PatternRun(const MemoryPool& pool, const std::vector<Stream>& streams, unsigned seed)
      : pool_(pool), streams_(streams), engine_(seed), seen_(pool.device(), kMostChecks) {}

  void run() {
    constexpr std::array kPhases{&PatternRun::grow,    &PatternRun::shrink, &PatternRun::slide,
                                 &PatternRun::replace, &PatternRun::append, &PatternRun::nest};
    for (int phase = 0; phase < 6; ++phase) {
      // The bound is for streams that take turns, so one finishes before the next begins.
      stream().synchronize();
      turn_ = below(streams_.size());
      if (below(2) == 0) delay(stream());
      (this->*kPhases.at(below(kPhases.size())))();
      if (below(3) == 0) drop_all(kept_);
    }
    drop_all(kept_);
    BOOST_CHECK(seen_.read_to_vec(expected_.size()) == expected_);
  }

 private:
  struct Tagged {
    PoolPtr<int> memory;
    int tag = 0;
  };
  using Blocks = std::deque<Tagged>;
  static constexpr std::size_t kMostChecks = 20'000;

  std::size_t below(std::size_t bound) { return engine_() % bound; }
  /// Log-uniform from 2^low to 2^high.
  std::size_t size_between(double low, double high) {
    return static_cast<std::size_t>(
        std::exp2(low + ((high - low) * static_cast<double>(below(1000)) / 1000)));
  }
  [[nodiscard]] const Stream& stream() const { return streams_[turn_]; }

  Tagged make(std::size_t bytes) {
    Tagged block{{pool_, 1 + (bytes / sizeof(int)), stream()}, ++tags_};
    for (const std::size_t end : {std::size_t{0}, block.memory.size() - 1}) {
      block.memory.slice(end, 1).fill_async(block.tag, stream());
    }
    return block;
  }

  void drop(Tagged block) {
    if (block.memory.empty()) return;
    const std::size_t end = below(2) * (block.memory.size() - 1);
    block.memory.slice(end, 1).memcpy_to_async(seen_.slice(expected_.size(), 1), stream());
    expected_.push_back(block.tag);
  }

  void drop_all(Blocks& blocks) {
    for (Tagged& block : blocks) drop(std::move(block));
    blocks.clear();
  }

  void change_temporary(bool grows) {
    const std::size_t rounds = 20 + below(80);
    const std::size_t step = size_between(15, 22);
    const std::size_t kept_bytes = size_between(8, 22.5);
    for (std::size_t round = 1; round <= rounds; ++round) {
      Tagged temporary = make(step * (grows ? round : rounds + 1 - round));
      kept_.push_back(make(kept_bytes));
      drop(std::move(temporary));
    }
  }
  void grow() { change_temporary(true); }
  void shrink() { change_temporary(false); }

  /// A window of blocks whose sizes drift.
  void slide() {
    const std::size_t width = 2 + below(30);
    const std::size_t first = size_between(12, 23);
    const std::size_t step = size_between(8, 17);
    Blocks window;
    for (std::size_t round = 0; round < 120; ++round) {
      window.push_back(make(first + (round * step)));
      if (window.size() <= width) continue;
      drop(std::move(window.front()));
      window.pop_front();
    }
    drop_all(window);
  }

  /// Mixed sizes and lifetimes.
  void replace() {
    Blocks slots(5 + below(80));
    const auto largest = static_cast<double>(18 + below(9));
    for (int round = 0; round < 250; ++round) {
      Tagged& slot = slots[below(1 + below(slots.size()))];
      drop(std::move(slot));
      slot = make(size_between(8, largest));
    }
    drop_all(slots);
  }

  /// Arrays that each grow by a copy, as the caches of a decoder do.
  void append() {
    Blocks arrays(1 + below(8));
    const std::size_t step = size_between(14, 21);
    for (std::size_t round = 1; round <= 30; ++round) {
      for (Tagged& array : arrays) drop(std::exchange(array, make(round * step)));
    }
    drop_all(arrays);
  }

  /// Forward and backward passes at changing batch sizes.
  void nest() {
    for (int pass = 0; pass < 5; ++pass) {
      const std::size_t unit = size_between(18, 23);
      Blocks saved;
      for (std::size_t layer = 0; layer < 15; ++layer) {
        Tagged scratch = make(unit * (1 + (layer % 4)));
        saved.push_back(make(unit * (1 + (layer % 3))));
        drop(std::move(scratch));
      }
      for (; !saved.empty(); saved.pop_back()) drop(std::exchange(saved.back(), make(unit / 2)));
      kept_.push_back(make(size_between(2, 12)));
    }
  }

  const MemoryPool& pool_;
  const std::vector<Stream>& streams_;
  std::mt19937 engine_;
  std::size_t turn_ = 0;
  int tags_ = 0;
  Blocks kept_;
  DevicePtr<int> seen_;
  std::vector<int> expected_;
};

void check_patterns(const std::vector<Stream>& streams, unsigned seed) {
  BOOST_TEST_INFO_SCOPE("seed " << seed);
  const auto run_in = [&](const PoolOptions& options) {
    const MemoryPool pool(streams.front().device(), options);
    PatternRun(pool, streams, seed).run();
    check_bound(pool);
    pool.trim();
    BOOST_CHECK_EQUAL(pool.stats().reserved_bytes, 0);
    return pool.stats().peak_bytes;
  };
  const std::size_t peak = run_in({});
  BOOST_CHECK_EQUAL(run_in({.limit_bytes = bound_for(peak)}), peak);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(pool_patterns)

DEVICE_TEST(generated_ones_on_one_stream_stay_within_the_bound) {
  for (unsigned seed = 0; seed < 5; ++seed) check_patterns({stream}, seed);
}

DEVICE_TEST(generated_ones_on_several_streams_stay_within_the_bound) {
  const std::vector streams{stream, Stream(device), Stream(device)};
  for (unsigned seed = 5; seed < 10; ++seed) check_patterns(streams, seed);
}

DEVICE_TEST(a_growing_temporary_beside_kept_blocks_stays_within_the_bound) {
  struct Case {
    int rounds;
    std::size_t step;
    std::size_t kept_bytes;
  };
  for (const Case& pattern :
       {Case{1000, kMiB / 8, kMiB / 64}, Case{300, kMiB, kMiB}, Case{100, 3 * kMiB, 3 * kMiB}}) {
    const std::size_t peak = pattern.rounds * (pattern.step + pattern.kept_bytes);
    for (const std::size_t limit : {SIZE_MAX, bound_for(peak)}) {
      const MemoryPool fresh(device, {.limit_bytes = limit});
      grow_beside_kept(pattern.rounds, pattern.step, pattern.kept_bytes,
                       [&](std::size_t bytes) { return PoolPtr<char>(fresh, bytes, stream); });
      BOOST_CHECK_EQUAL(fresh.stats().peak_bytes, peak);
      check_bound(fresh);
    }
  }
}

DEVICE_TEST(slabs_that_a_temporary_has_outgrown_are_given_back) {
  const MemoryPool slabs(device, {.virtual_memory = false});
  grow_beside_kept(60, kMiB, kMiB / 64,
                   [&](std::size_t bytes) { return PoolPtr<char>(slabs, bytes, stream); });
  check_bound(slabs);
  const PinnedPool pinned(device);
  grow_beside_kept(30, kMiB, kMiB / 64,
                   [&](std::size_t bytes) { return HostPinnedPtr<char>(pinned, bytes); });
  check_bound(pinned);
}

DEVICE_TEST(chunks_move_under_queued_work_without_waiting_for_it) {
  constexpr std::size_t kCount = 4 * kMiB;
  const MemoryPool tight(device, {.limit_bytes = 4 * kCount * sizeof(int)});
  std::vector<PoolPtr<int>> blocks(4);
  for (auto& block : blocks) (block = {tight, kCount, stream}).fill(1);
  DevicePtr<int> seen(device, kCount);

  Gate gate(stream);
  blocks[0].memcpy_to_async(seen, stream);
  blocks[0].reset();
  blocks[2].reset();
  PoolPtr<int> joined(tight, 2 * kCount, stream);
  joined.fill_async(2, stream);
  BOOST_CHECK(gate.is_shut());
  gate.open();
  BOOST_CHECK(seen.read_to_vec() == std::vector(kCount, 1));
  tight.trim();
  BOOST_CHECK(joined.read_to_vec() == std::vector(2 * kCount, 2));
  BOOST_CHECK(blocks[1].read_to_vec() == std::vector(kCount, 1));
}

DEVICE_TEST(a_thousand_streams_with_a_small_block_each_share_their_pages) {
  std::vector<PoolPtr<char>> blocks(1000);
  for (auto& block : blocks) block = {pool, 256, Stream(device)};
  BOOST_CHECK_LE(pool.stats().peak_reserved_bytes, 16 * kMiB);
  for (const auto& block : blocks) PoolPtr<char>(pool, 4 * kMiB, block.stream()).reset();
  BOOST_CHECK_EQUAL(pool.stats().peak_bytes, (4 * kMiB) + 256'000);
  check_bound(pool);
}

DEVICE_TEST(many_holes_stay_with_their_stream_and_serve_another_at_the_limit) {
  constexpr std::size_t kBlocks = 1 << 16;
  const MemoryPool full(device, {.limit_bytes = kBlocks * 512});
  const Stream other(device);
  std::vector<PoolPtr<char>> blocks(kBlocks);
  for (auto& block : blocks) block = {full, 512, stream};
  for (std::size_t i = 0; i < kBlocks; i += 2) blocks[i].reset();
  check_throws<OutOfMemory>([&] { PoolPtr<char>(full, 1024, other).reset(); }, "limit");
  for (std::size_t i = 0; i < kBlocks; i += 2) blocks[i] = {full, 512, i % 4 == 0 ? stream : other};
  BOOST_CHECK_EQUAL(full.stats().live_bytes, kBlocks * 512);
}

BOOST_AUTO_TEST_SUITE_END()
