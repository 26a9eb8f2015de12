// Random allocations, moves and drops, and copies and fills of random ranges, over several threads
// and streams, against a model that holds each buffer's contents in a plain vector. No step waits
// for more than the owners make it.
#include <array>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <variant>

#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

struct Modelled {
  std::variant<PoolPtr<int>, DevicePtr<int>, HostPinnedPtr<int>> owner;
  std::vector<int> contents;

  [[nodiscard]] const int* address() const {
    return std::visit([](const auto& memory) { return memory.get(); }, owner);
  }
};

/// What the threads share. Boost.Test is not thread-safe, so they count their findings.
struct World {
  World(Device where, const PoolOptions& options)
      : device(where),
        pool(where, options),
        pinned(where, options),
        streams{Stream(where), Stream(where), Stream(where)} {}

  void note_birth(const Modelled& buffer) {
    const int* start = buffer.address();
    const int* end = start + buffer.contents.size();
    const std::scoped_lock lock(mutex);
    const auto after = live.lower_bound(end);
    if (after != live.begin() && std::prev(after)->second > start) ++overlaps;
    live[start] = end;
  }
  void note_death(const Modelled& buffer) {
    const std::scoped_lock lock(mutex);
    live.erase(buffer.address());
  }

  Device device;
  MemoryPool pool;
  PinnedPool pinned;
  std::vector<Stream> streams;
  std::mutex mutex;
  std::map<const int*, const int*> live;
  std::vector<Modelled> handed_over;
  std::atomic<int> overlaps = 0;
  std::atomic<int> wrong_contents = 0;
  std::atomic<int> readings = 0;
};

class Actor {
 public:
  Actor(World& world, unsigned seed) : world_(world), engine_(seed), own_(world.device) {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) act();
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

  void make() {
    const std::size_t count = 1 + below(std::size_t{1} << (below(50) == 0 ? 20 : below(14)));
    Modelled& buffer = buffers_.emplace_back();
    if (const std::size_t kind = below(20); kind == 0) {
      buffer.owner = DevicePtr<int>(world_.device, count);
    } else if (kind < 5) {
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
  std::mt19937 engine_;
  Stream own_;
  std::vector<Modelled> buffers_;
  std::vector<Event> queued_drops_;
};

void check_against_model(Device device, const PoolOptions& options, unsigned seed, int steps) {
  BOOST_TEST_INFO_SCOPE("seed " << seed);
  World world(device, options);
  {
    std::array<std::jthread, 4> threads;
    for (unsigned id = 0; id < 4; ++id) {
      threads[id] = std::jthread([&, id] { Actor(world, (4 * seed) + id).run(steps); });
    }
  }
  BOOST_CHECK_EQUAL(world.overlaps, 0);
  BOOST_CHECK_EQUAL(world.wrong_contents, 0);
  BOOST_CHECK_GT(world.readings, steps / 10);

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

DEVICE_TEST(matches_the_model_in_a_debug_pool) {
  check_against_model(device, {.debug = true}, 4, 300);
}

BOOST_AUTO_TEST_SUITE_END()
