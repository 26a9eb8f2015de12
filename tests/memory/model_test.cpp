// Random allocations, moves and drops, and copies and fills of random ranges, over several threads
// and streams, against a model that holds each buffer's contents in a plain vector. No step waits
// for more than the owners make it. The pool may spill, and sleeps now and then.
#include <array>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <thread>
#include <variant>

#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

struct Modelled {
  std::variant<PoolPtr<int>, DevicePtr<int>, HostPinnedPtr<int>, ManagedPtr<int>> owner;
  std::vector<int> contents;

  [[nodiscard]] const int* address() const {
    return std::visit([](const auto& memory) { return memory.get(); }, owner);
  }
};

/// What the threads share. Boost.Test is not thread-safe, so they count their findings.
struct World {
  World(Device where, const PoolOptions& options, bool has_source)
      : device(where),
        can_sleep(options.virtual_memory && !options.debug && !has_source),
        pool(has_source ? MemoryPool::on_top_of(source(), where, options)
                        : MemoryPool(where, options)),
        pinned(where, {.debug = options.debug}),
        streams{Stream(where), Stream(where), Stream(where)} {}

  [[nodiscard]] MemorySource source() const {
    const MemoryPool lower(device);
    const Stream idle(device);
    return {[=](std::size_t bytes) { return lower.allocate(bytes, idle); },
            [=](void* data, std::size_t /*bytes*/) { lower.deallocate(data, idle); }};
  }

  void note_birth(const Modelled& buffer) {
    const int* start = buffer.address();
    const int* end = start + buffer.contents.size();
    const std::scoped_lock lock(mutex);
    const auto after = live.lower_bound(end);
    if (after != live.begin() && std::prev(after)->second > start) ++overlaps;
    live[start] = end;
    most_live = std::max(most_live, pool.stats().live_bytes);
  }
  void note_death(const Modelled& buffer) {
    const std::scoped_lock lock(mutex);
    live.erase(buffer.address());
  }

  Device device;
  bool can_sleep;
  std::size_t large_one_in = 50;
  MemoryPool pool;
  PinnedPool pinned;
  std::vector<Stream> streams;
  /// Each is held by an actor during its steps, and all by one who lets the pool sleep.
  std::array<std::mutex, 4> turns;
  std::mutex mutex;
  std::map<const int*, const int*> live;
  std::vector<Modelled> handed_over;
  std::size_t most_live = 0;
  std::atomic<int> overlaps = 0;
  std::atomic<int> wrong_contents = 0;
  std::atomic<int> readings = 0;
};

class Actor {
 public:
  Actor(World& world, unsigned seed)
      : world_(world), turn_(world.turns.at(seed % 4)), engine_(seed), own_(world.device) {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      if (world_.can_sleep && below(500) == 0) nap();
      const std::scoped_lock turn(turn_);
      below(40) == 0 ? observe() : act();
    }
    const std::scoped_lock turn(turn_);
    while (!buffers_.empty()) {
      verify(buffers_.back(), {0, buffers_.back().contents.size()});
      drop();
    }
    // Dropping a stream does not wait for these, since their buffers may hold it.
    for (const Event& dropped : queued_drops_) dropped.synchronize();
  }

 private:
  struct Range {
    std::size_t offset;
    std::size_t count;
  };

  std::size_t below(std::size_t bound) { return engine_() % bound; }
  const Stream& any_stream() { return below(2) == 0 ? own_ : world_.streams[below(3)]; }

  Range any_range(const Modelled& buffer) {
    const std::size_t size = buffer.contents.size();
    const std::size_t count = below(4) == 0 ? size : 1 + below(1 + below(size));
    return {below(size - count + 1), count};
  }

  void act() {
    if (!buffers_.empty()) std::swap(buffers_.back(), buffers_[below(buffers_.size())]);
    const std::size_t choice = below(100);
    if (buffers_.size() < 2 || (choice < 20 && buffers_.size() < 12)) {
      make();
    } else if (choice < 36) {
      drop();
    } else if (choice < 42) {
      copy_rectangle(buffers_.back(), buffers_[below(buffers_.size() - 1)]);
    } else if (choice < 46) {
      copy_within(buffers_.back());
    } else if (choice < 64) {
      copy(buffers_.back(), buffers_[below(buffers_.size() - 1)]);
    } else if (choice < 76) {
      fill(buffers_.back(), any_range(buffers_.back()));
    } else if (choice < 82) {
      verify(buffers_.back(), any_range(buffers_.back()));
    } else if (choice < 86) {
      grow(buffers_.back());
    } else if (choice < 92) {
      trade();
    } else if (choice < 98) {
      any_stream().enqueue([] { std::this_thread::sleep_for(std::chrono::microseconds(300)); });
    } else if (choice == 98) {
      world_.pool.trim();
    } else {
      own_ = Stream(world_.device);
    }
  }

  /// The others' work is still queued, and their host functions still drop buffers.
  void nap() {
    auto& [a, b, c, d] = world_.turns;
    const std::scoped_lock all(a, b, c, d);
    world_.pool.sleep();
    world_.pool.wake();
  }

  void observe() {
    const MemoryPool& pool = world_.pool;
    if (const std::size_t choice = below(7); choice == 0) {
      pool.start_trace({.events = 100});
    } else if (choice == 1) {
      pool.stop_trace();
    } else if (choice == 2) {
      pool.reset_peak();
    } else if (choice == 4) {
      pool.on_out_of_memory([&world = world_](std::size_t /*bytes*/) {
        world.pinned.trim();
        return false;
      });
      try {
        PoolPtr<char>(pool, std::size_t{1} << 50, own_).reset();
      } catch (const OutOfMemory&) {
        ++world_.readings;
      }
    } else if (choice == 3 && !buffers_.empty()) {
      share(buffers_.back());
    } else {
      std::ostringstream snapshot;
      pool.write_snapshot(snapshot);
    }
  }

  /// Goes on with the import of a copy.
  void share([[maybe_unused]] Modelled& buffer) {
#ifndef _WIN32
    const auto* block = std::get_if<PoolPtr<int>>(&buffer.owner);
    if (block == nullptr) return;
    PoolPtr<int> copy = block->clone();
    const MemoryExport offer = copy.export_memory();
    block->memcpy_to_async(copy, any_stream());
    world_.note_death(buffer);
    buffer.owner = DevicePtr<int>::import_memory(world_.device, offer.ticket());
    world_.note_birth(buffer);
#endif
  }

  void make() {
    const MemoryTag tag(below(2) == 0 ? "heads" : "tails");
    const std::size_t count =
        1 + below(std::size_t{1} << (below(world_.large_one_in) == 0 ? 20 : below(14)));
    Modelled& buffer = buffers_.emplace_back();
    if (const std::size_t kind = below(20); kind == 0) {
      buffer.owner = DevicePtr<int>(world_.device, count);
    } else if (kind == 1) {
      buffer.owner = ManagedPtr<int>(world_.device, count);
    } else if (kind == 2) {
      // CUDA locks whole pages, which two arrays must not share.
      auto memory = std::make_shared<DevicePtr<int>>(Device::cpu(), count + 1024, Alignment(4096));
      buffer.owner =
          HostPinnedPtr<int>::pin(world_.device, memory->get(), count, [memory](int* /*data*/) {});
    } else if (kind < 6) {
      buffer.owner = HostPinnedPtr<int>(world_.pinned, count);
    } else {
      buffer.owner = PoolPtr<int>(world_.pool, count, any_stream());
    }
    buffer.contents.resize(count);
    world_.note_birth(buffer);
    fill(buffer, {0, count});
  }

  void drop() {
    world_.note_death(buffers_.back());
    if (below(5) == 0) {
      const Stream& stream = any_stream();
      stream.enqueue([last = std::make_shared<Modelled>(std::move(buffers_.back()))] {});
      queued_drops_.push_back(stream.record());
    }
    buffers_.pop_back();
  }

  void fill(Modelled& buffer, Range range) {
    const auto value = static_cast<int>(below(1'000'000));
    std::fill_n(&buffer.contents[range.offset], range.count, value);
    std::visit(
        [&](auto& memory) {
          memory.slice(range.offset, range.count).fill_async(value, any_stream());
        },
        buffer.owner);
  }

  void copy(const Modelled& from, std::size_t first, Modelled& to, Range range) {
    std::copy_n(&from.contents[first], range.count, &to.contents[range.offset]);
    std::visit(
        [&](const auto& source, auto& target) {
          const auto part = source.slice(first, range.count);
          auto place = target.slice(range.offset, range.count);
          below(8) == 0 ? part.memcpy_to(place) : part.memcpy_to_async(place, any_stream());
        },
        from.owner, to.owner);
  }

  void copy(const Modelled& from, Modelled& to) {
    Range range = any_range(to);
    range.count = std::min(range.count, from.contents.size());
    copy(from, below(from.contents.size() - range.count + 1), to, range);
  }

  void copy_within(Modelled& buffer) {
    const Range range = any_range(buffer);
    if (range.offset >= range.count)
      copy(buffer, below(range.offset - range.count + 1), buffer, range);
  }

  /// Into some columns of a matrix. There are few pitches, so that equal ones meet.
  void copy_rectangle(const Modelled& from, Modelled& to) {
    const std::size_t pitch = 4 + (2 * below(2));
    const std::size_t columns = 1 + below(3);
    const std::size_t offset = below(2 * pitch);
    if (offset >= to.contents.size()) return;
    const std::size_t count = to.contents.size() - offset;
    const std::size_t rows =
        std::min({count / pitch, from.contents.size() / columns, 1 + below(99)});
    for (std::size_t row = 0; row < rows; ++row) {
      std::copy_n(&from.contents[row * columns], columns, &to.contents[offset + (row * pitch)]);
    }
    std::visit(
        [&](const auto& source, auto& target) {
          source.memcpy_2d_to_async(target.slice(offset, count), {rows, columns, 0, pitch},
                                    any_stream());
        },
        from.owner, to.owner);
  }

  void grow(Modelled& buffer) {
    const std::size_t size = buffer.contents.size();
    world_.note_death(buffer);
    buffer.contents.resize(size + 100, -1);
    std::visit(
        [&](auto& memory) {
          memory.resize(size + 100);
          memory.slice(size, 100).fill_async(-1, any_stream());
        },
        buffer.owner);
    world_.note_birth(buffer);
  }

  /// Moves a buffer, with its work still queued, to or from another thread.
  void trade() {
    const std::scoped_lock lock(world_.mutex);
    const bool takes = !world_.handed_over.empty() && below(2) == 0;
    std::vector<Modelled>& from = takes ? world_.handed_over : buffers_;
    (takes ? buffers_ : world_.handed_over).push_back(std::move(from.back()));
    from.pop_back();
  }

  void verify(const Modelled& buffer, Range range) {
    const auto seen = std::visit(
        [&](const auto& memory) { return memory.slice(range.offset, range.count).read_to_vec(); },
        buffer.owner);
    world_.wrong_contents +=
        std::equal(seen.begin(), seen.end(), &buffer.contents[range.offset]) ? 0 : 1;
    ++world_.readings;
  }

  World& world_;
  std::mutex& turn_;
  std::mt19937 engine_;
  Stream own_;
  std::vector<Modelled> buffers_;
  std::vector<Event> queued_drops_;
};

void check_against_model(Device device, const PoolOptions& options, unsigned seed, int steps,
                         bool has_source = false) {
  BOOST_TEST_INFO_SCOPE("seed " << seed);
  World world(device, options, has_source);
  if (options.spills) world.large_one_in = 1;
  {
    std::array<std::jthread, 4> threads;
    for (unsigned id = 0; id < 4; ++id) {
      threads[id] = std::jthread([&, id] { Actor(world, (4 * seed) + id).run(steps); });
    }
  }
  BOOST_CHECK_EQUAL(world.overlaps, 0);
  BOOST_CHECK_EQUAL(world.wrong_contents, 0);
  BOOST_CHECK_GT(world.readings, steps / 10);

  if (options.spills) BOOST_CHECK_GT(world.most_live, options.limit_bytes);
  world.handed_over.clear();
  for (const Stream& stream : world.streams) stream.synchronize();
  for (const Pool* pool : std::initializer_list<const Pool*>{&world.pool, &world.pinned}) {
    pool->trim();
    BOOST_CHECK_EQUAL(pool->stats().live_bytes, 0);
    BOOST_CHECK_EQUAL(pool->stats().reserved_bytes, 0);
    if (options.debug) pool->check();
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(random_use)

DEVICE_TEST(matches_the_model) {
  for (unsigned seed = 0; seed < 3; ++seed) check_against_model(device, {}, seed, 2000);
}

DEVICE_TEST(matches_the_model_on_slabs) {
  check_against_model(device, {.virtual_memory = false}, 3, 2000);
}

DEVICE_TEST(matches_the_model_on_a_source) { check_against_model(device, {}, 5, 500, true); }

// Each of four threads may use two owners of three pages at once.
DEVICE_TEST(matches_the_model_in_a_pool_that_spills) {
  check_against_model(device, {.limit_bytes = 48 << 20, .spills = true}, 6, 250);
}

DEVICE_TEST(matches_the_model_in_a_debug_pool) {
  check_against_model(device, {.debug = true}, 4, 300);
}

BOOST_AUTO_TEST_SUITE_END()
