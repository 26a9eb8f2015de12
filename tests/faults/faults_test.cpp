#include <array>
#include <optional>

#include "injection.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// Goes through most of the module, and returns 7 if all went well.
int use_everything(Device device, const MemoryPool& pool, const PinnedPool& pinned_pool) {
  const Stream first(device);
  const Stream second(device);
  auto direct = DevicePtr<int>::from_value(device, 7);
  HostPinnedPtr<int> pinned(pinned_pool, 1);
  PoolPtr<int> pooled(pool, 1, first);
  direct.memcpy_to_async(pooled, second);
  pooled.resize(3 << 19);
  PoolPtr<char>(pool, 4 << 20, first).slice(0, 1).fill_async(0, second);
  pool.trim();
  PoolPtr<char>(pool, 6 << 20, second).reset();

  auto adopted = DevicePtr<int>::adopt(device, direct.get(), 1, [](int* /*data*/) {});
  adopted.resize(2);
  Graph graph = Graph::capture(first, [&] {
    pooled.memcpy_to_async(adopted, 1, first);
    pooled.reset();
    adopted.memcpy_to_async(pinned, 1, first);
  });
  graph.launch(second);
  second.enqueue([dropped_there = std::make_shared<DevicePtr<int>>(direct.clone())] {});
  first.wait(second.record());
  first.synchronize();
  return pinned.clone().span().front();
}

/// Repeats an action that has run out of memory, which must have lost nothing.
void insist(const auto& action) {
  try {
    action();
  } catch (const std::bad_alloc&) {
    action();
  } catch (const OutOfMemory&) {
    action();
  }
}

/// The same for sleeping, spilling and tracing, where a failure is no excuse.
template <std::size_t kCount>
int move_everything(Device device, const MemoryPool& pool, const PinnedPool& /*pinned_pool*/) {
  const Stream stream(device);
  pool.start_trace({.events = 8});
  const MemoryTag tag("moved");
  std::array<PoolPtr<int>, 2> owners;
  for (int value = 2; auto& owner : owners) {
    owner = {pool, kCount, stream};
    insist([&] { owner.slice(0, 1).fill_async(value, stream); });
    value += 2;
  }
  auto kept = PoolPtr<int>::from_value(pool, 1, stream);
  const Graph graph = Graph::capture(stream, [&] { std::ignore = kept.read_on(stream); });
  insist([&] { pool.sleep(); });
  insist([&] { pool.wake(); });
  int sum = kept.read_value();
  for (const auto& owner : owners) insist([&] { sum += owner.read_value(); });
  return sum;
}

/// The same for memory that the host or another process reaches.
int share_everything(Device device, const MemoryPool& pool, const PinnedPool& /*pinned_pool*/) {
  const Stream stream(device);
  auto block = PoolPtr<int>::from_value(pool, 7, stream);
  std::optional<MemoryExport> offer;
  insist([&] { offer = block.export_memory(); });
  ManagedPtr<int> managed(device, 1);
  DevicePtr<int>::import_memory(device, offer.value().ticket()).memcpy_to_async(managed, stream);
  managed.prefetch_to_host(stream);
  std::vector<int> own(1);
  auto pinned = HostPinnedPtr<int>::pin(device, own.data(), 1);
  pinned.span().front() = managed.span().front();
  return own.front();
}

using Program = decltype(&use_everything);

struct Run {
  int result = 0;  ///< 0 if it threw.
  std::size_t bytes_left = 0;
};

Run run_with_failure(Program program, Device device, const PoolOptions& options, long successes) {
  Run run;
  std::optional<MemoryPool> pool;
  std::optional<PinnedPool> pinned;
  fail_allocation_after(successes);
  try {
    pool.emplace(device, options);
    run.result = program(device, *pool, pinned.emplace(device, PoolOptions{options.initial_bytes}));
  } catch (const std::bad_alloc&) {
    run.result = 0;
  } catch (const OutOfMemory&) {
    run.result = 0;
  }
  fail_allocation_after(-1);

  // The pools must be whole: still usable, and able to give everything back.
  if (pool && pinned) {
    BOOST_CHECK_EQUAL(program(device, *pool, *pinned), 7);
    pool->trim();
    pinned->trim();
    run.bytes_left =
        pool->stats().reserved_bytes + pool->stats().host_bytes + pinned->stats().reserved_bytes;
  }
  return run;
}

void fail_each_allocation_in_turn(const OnDevice& on, const PoolOptions& options,
                                  Program program = use_everything) {
  run_with_failure(program, on.device, options, -1);  // Fills the caches that last for the process.
  long successes = 0;
  do {
    on.stream.synchronize();  // Runs releases that were put off.
    const long before = live_allocations();
    const Run run = run_with_failure(program, on.device, options, successes);
    on.stream.synchronize();
    const long leaked = live_allocations() - before;
    BOOST_TEST_INFO_SCOPE("failing allocation " << successes);
    BOOST_CHECK_EQUAL(leaked, 0);
    BOOST_CHECK_EQUAL(run.bytes_left, 0);
    BOOST_CHECK(run.result == 7 || (run.result == 0 && allocation_has_failed()));
    ++successes;
  } while (allocation_has_failed());
  BOOST_CHECK_GT(successes, 50);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(failed_allocations)

DEVICE_TEST(leak_nothing) { fail_each_allocation_in_turn(*this, {.initial_bytes = 1000}); }

DEVICE_TEST(leak_nothing_on_slabs) {
  fail_each_allocation_in_turn(*this, {.virtual_memory = false});
}

DEVICE_TEST(lose_nothing_in_a_sleep) {
  fail_each_allocation_in_turn(*this, {}, move_everything<1>);
}

DEVICE_TEST(lose_nothing_in_a_spill) {
  fail_each_allocation_in_turn(*this, {.limit_bytes = 4 << 20, .spills = true},
                               move_everything<1 << 19>);
}

DEVICE_TEST(lose_nothing_in_sharing) { fail_each_allocation_in_turn(*this, {}, share_everything); }

BOOST_AUTO_TEST_SUITE_END()
