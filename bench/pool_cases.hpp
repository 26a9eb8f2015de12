// The patterns of the pool.* cases, for any allocator.
//
// An `Allocator` has a move-only `Block` that frees itself, `make_stream()`, `allocate(bytes,
// stream)`, `address(block)` and `reserved_bytes()`.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>

#include "cuda_stream.hpp"
#include "pool_replay.hpp"
#include "timing.hpp"

namespace bench {

inline constexpr int kRepeats = 9;
inline constexpr int kOperations = 20'000;

/// The `Allocator` of a CCCL memory resource.
template <class Resource>
struct ResourceAllocator {
  struct Free {
    Resource* resource;
    cudaStream_t stream;
    std::size_t bytes;
    void operator()(void* data) const { resource->deallocate(stream, data, bytes, 256); }
  };
  using Block = std::unique_ptr<void, Free>;

  static CudaStream make_stream() { return make_cuda_stream(); }
  Block allocate(std::size_t bytes, const CudaStream& stream) {
    return {resource.allocate(stream.get(), bytes, 256), {&resource, stream.get(), bytes}};
  }
  static const void* address(const Block& block) { return block.get(); }

  Resource& resource;
  std::function<std::size_t()> reserved_bytes;
};

template <class Allocator>
void make_pairs(Allocator& allocator, const auto& stream, int count = kOperations) {
  for (int i = 0; i < count; ++i) {
    const auto block = allocator.allocate(4096, stream);
    if (Allocator::address(block) == nullptr) throw std::runtime_error("a block is null");
  }
}

template <class Allocator>
void time_pair(Allocator& allocator) {
  const auto stream = allocator.make_stream();
  const double time = median_microseconds(kRepeats, [&] { make_pairs(allocator, stream); });
  std::cout << R"({"us":)" << time / kOperations << "}\n";
}

/// The threads never pause, since waking them takes longer than a round of a fast allocator's.
template <class Allocator>
void time_threads(Allocator& allocator) {
  constexpr int kThreads = 8;
  constexpr int kPairsAtOnce = 100;
  struct alignas(128) Count {
    std::atomic<std::int64_t> pairs = 0;
  };
  std::array<Count, kThreads> counts;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (Count& count : counts) {
    threads.emplace_back([&](const std::stop_token& stop) {
      const auto stream = allocator.make_stream();
      for (; !stop.stop_requested(); count.pairs += kPairsAtOnce) {
        make_pairs(allocator, stream, kPairsAtOnce);
      }
    });
  }
  for (const Count& count : counts) {
    while (count.pairs == 0) std::this_thread::yield();
  }
  const auto total = [&] {
    std::int64_t pairs = 0;
    for (const Count& count : counts) pairs += count.pairs;
    return pairs;
  };
  std::array<double, kRepeats> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const std::int64_t before = total();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const auto pairs = static_cast<double>(total() - before);
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           pairs;
  }
  std::ranges::sort(times);
  std::cout << R"({"us":)" << times[kRepeats / 2] << "}\n";
}

template <class Allocator>
void time_random(Allocator& allocator) {
  constexpr std::size_t kLive = 1000;
  std::mt19937_64 engine(1);  // NOLINT(bugprone-random-generator-seed): the same for every peer.
  std::uniform_real_distribution<double> power(8, 22);  // 256 B to 4 MiB
  struct Step {
    std::size_t slot;
    std::size_t bytes;
  };
  std::vector<Step> steps(kLive + (std::size_t{kRepeats + 1} * kOperations));
  std::vector<std::size_t> sizes(kLive);
  std::size_t live = 0;
  std::size_t peak = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    steps[i] = {i < kLive ? i : engine() % kLive,
                static_cast<std::size_t>(std::exp2(power(engine)))};
    live += steps[i].bytes - std::exchange(sizes[steps[i].slot], steps[i].bytes);
    peak = std::max(peak, live);
  }

  const auto stream = allocator.make_stream();
  std::vector<typename Allocator::Block> blocks(kLive);
  auto next = steps.begin();
  const auto replace = [&](std::size_t count) {
    for (const auto end = next + count; next != end; ++next) {
      blocks[next->slot] = {};
      blocks[next->slot] = allocator.allocate(next->bytes, stream);
    }
  };
  replace(kLive);
  const double time = median_microseconds(kRepeats, [&] { replace(kOperations); });

  std::map<std::uintptr_t, std::size_t> by_address;
  for (std::size_t slot = 0; slot < kLive; ++slot) {
    by_address[reinterpret_cast<std::uintptr_t>(Allocator::address(blocks[slot]))] = sizes[slot];
  }
  std::uintptr_t end = 1;
  for (const auto& [start, bytes] : by_address) {
    if (start < end || by_address.size() < kLive) throw std::runtime_error("two blocks overlap");
    end = start + bytes;
  }
  std::cout << R"({"us":)" << time / kOperations << R"(,"reserved_per_peak_live":)"
            << static_cast<double>(allocator.reserved_bytes()) / static_cast<double>(peak) << "}\n";
}

/// Streams that each hold a small block take turns to make and drop another.
template <class Allocator>
void time_streams(Allocator& allocator) {
  constexpr std::size_t kStreams = 1000;
  std::vector<decltype(allocator.make_stream())> streams;
  std::vector<typename Allocator::Block> held;
  while (streams.size() < kStreams) {
    held.push_back(allocator.allocate(256, streams.emplace_back(allocator.make_stream())));
  }
  const double time = median_microseconds(kRepeats, [&] {
    for (const auto& stream : streams)
      require(Allocator::address(allocator.allocate(4096, stream)) != nullptr);
  });
  std::cout << R"({"us":)" << time / kStreams << R"(,"reserved_mib":)"
            << (allocator.reserved_bytes() >> 20) << "}\n";
}

/// Each round makes a longer temporary, keeps a block, and drops the temporary. It is timed once,
/// since growing is the work.
template <class Allocator>
void time_growing(Allocator& allocator, std::size_t rounds, std::size_t step,
                  std::size_t kept_bytes) {
  const auto stream = allocator.make_stream();
  std::vector<typename Allocator::Block> kept;
  kept.push_back(allocator.allocate(1, stream));
  const double time = microseconds([&] {
    for (std::size_t round = 1; round <= rounds; ++round) {
      const auto temporary = allocator.allocate(round * step, stream);
      kept.push_back(allocator.allocate(kept_bytes, stream));
    }
  });
  std::cout << R"({"us":)" << time / static_cast<double>(rounds) << R"(,"live_mib":)"
            << (rounds * (step + kept_bytes) >> 20) << R"(,"reserved_mib":)"
            << (allocator.reserved_bytes() >> 20) << "}\n";
}

/// Requests of all sizes, on two streams, after half of a million small blocks were dropped.
template <class Allocator>
void time_holes(Allocator& allocator) {
  const std::array streams{allocator.make_stream(), allocator.make_stream()};
  std::vector<typename Allocator::Block> blocks(1'000'000);
  for (auto& block : blocks) block = allocator.allocate(256, streams[0]);
  for (std::size_t i = 0; i < blocks.size(); i += 2) blocks[i] = {};
  std::vector<double> times;
  for (std::size_t i = 0; i < 2000; i += 2) {
    const std::size_t bytes = std::size_t{256} << (i / 4 % 14);
    times.push_back(
        microseconds([&] { blocks[i] = allocator.allocate(bytes, streams[i / 2 % 2]); }));
  }
  std::cout << R"({"us":)" << median(times) << R"(,"worst_us":)" << std::ranges::max(times)
            << "}\n";
}

/// Prints the pattern's timing as a JSON line.
template <class Allocator>
void time_pattern(std::string_view name, Allocator&& allocator) {
  constexpr std::size_t kMiB = 1 << 20;
  if (name == "pair") {
    time_pair(allocator);
  } else if (name == "threads") {
    time_threads(allocator);
  } else if (name == "random") {
    time_random(allocator);
  } else if (name == "streams") {
    time_streams(allocator);
  } else if (name == "growing") {
    time_growing(allocator, 1000, kMiB / 8, kMiB / 64);
  } else if (name == "growing_large") {
    time_growing(allocator, 300, 3 * kMiB, 3 * kMiB);
  } else if (name == "holes") {
    time_holes(allocator);
  } else if (constexpr std::string_view kReplay = "replay:"; name.starts_with(kReplay)) {
    time_replay(allocator, std::string(name.substr(kReplay.size())));
  } else {
    throw std::invalid_argument("there is no such pattern");
  }
}

}  // namespace bench
