// The pool.* cases, for any allocator.
//
// An `Allocator` has a move-only `Block` that frees itself, `make_stream()`, `allocate(bytes,
// stream)`, `address(block)` and `reserved_bytes()`.
#pragma once

#include <barrier>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>

#include "timing.hpp"

namespace bench {

inline constexpr int kRepeats = 9;
inline constexpr int kOperations = 20'000;

template <class Allocator>
void make_pairs(Allocator& allocator, const auto& stream) {
  for (int i = 0; i < kOperations; ++i) {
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

template <class Allocator>
void time_threads(Allocator& allocator) {
  constexpr int kThreads = 8;
  std::barrier round(kThreads + 1);
  std::vector<std::jthread> threads;
  while (threads.size() < kThreads) {
    threads.emplace_back([&] {
      const auto stream = allocator.make_stream();
      for (int repeat = 0; repeat <= kRepeats; ++repeat) {
        round.arrive_and_wait();
        make_pairs(allocator, stream);
        round.arrive_and_wait();
      }
    });
  }
  const double time = median_microseconds(kRepeats, [&] {
    round.arrive_and_wait();
    round.arrive_and_wait();
  });
  std::cout << R"({"us":)" << time / (kThreads * kOperations) << "}\n";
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

/// Prints the case's timing as a JSON line.
template <class Allocator>
void time_pool_case(std::string_view name, Allocator& allocator) {
  if (name == "pool.pair") {
    time_pair(allocator);
  } else if (name == "pool.threads") {
    time_threads(allocator);
  } else if (name == "pool.random") {
    time_random(allocator);
  } else {
    throw std::invalid_argument("there is no such case");
  }
}

}  // namespace bench
