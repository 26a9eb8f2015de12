#include "staging.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <thread>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>

namespace tenure {
namespace detail {
namespace {

constexpr std::size_t kSlotsPerWorker = 2;
constexpr std::size_t kMinSlotBytes = std::size_t{64} << 10;
/// Below this, starting threads costs more than they save.
constexpr std::size_t kMinStagedBytes = std::size_t{8} << 20;

StagingArea& area_of(Device gpu) {
  struct Areas {
    std::mutex mutex;
    std::map<int, StagingArea> by_index;
  };
  // Never destroyed, as other static objects may copy during exit. Their memory is freed, though.
  static auto* const areas = new Areas;
  static const struct Closer {
    ~Closer() {
      const std::scoped_lock lock(areas->mutex);
      for (auto& [index, area] : areas->by_index) area.configure({.threads = 0});
    }
  } closer;
  const std::scoped_lock lock(areas->mutex);
  return areas->by_index.try_emplace(gpu.index(), gpu).first->second;
}

}  // namespace

struct StagingArea::Job {
  std::byte* to;
  const std::byte* from;
  std::size_t bytes;
  bool is_upload;
  std::atomic<std::size_t> next_offset = 0;
};

void StagingArea::configure(const StagingOptions& options) {
  const std::scoped_lock lock(mutex_);
  options_ = options;
  streams_.clear();
  slots_ = {};
}

bool StagingArea::prepare() {
  if (options_.threads == 0) return false;
  const unsigned workers = std::clamp(std::thread::hardware_concurrency(), 1U, options_.threads);
  slot_bytes_ =
      options_.bytes / (options_.threads * kSlotsPerWorker) / kMinSlotBytes * kMinSlotBytes;
  try {
    if (!slots_.allocation) {
      slots_ = allocate(device_, MemoryKind::pinned, workers * kSlotsPerWorker, slot_bytes_, {});
    }
    while (streams_.size() < workers)
      streams_.push_back(backend_of(device_).make_stream(device_, 0));
  } catch (const OutOfMemory&) {
    return false;
  }
  return true;
}

void StagingArea::work(std::size_t worker, Job& job) const {
  struct Slot {
    std::byte* data;
    std::size_t offset = 0;
    std::size_t bytes = 0;
    EventPtr transferred;
  };
  const auto finish = [&job](Slot& slot) {
    if (!slot.transferred) return;
    std::exchange(slot.transferred, nullptr)->wait();
    if (!job.is_upload) std::memcpy(job.to + slot.offset, slot.data, slot.bytes);
  };

  BackendStream& stream = *streams_[worker];
  std::byte* const first = slots_.data + (worker * kSlotsPerWorker * slot_bytes_);
  std::array<Slot, kSlotsPerWorker> slots{{{first}, {first + slot_bytes_}}};
  for (std::size_t turn = 0;; ++turn) {
    Slot& slot = slots[turn % kSlotsPerWorker];
    finish(slot);
    slot.offset = job.next_offset.fetch_add(slot_bytes_);
    if (slot.offset >= job.bytes) break;
    slot.bytes = std::min(slot_bytes_, job.bytes - slot.offset);
    if (job.is_upload) {
      std::memcpy(slot.data, job.from + slot.offset, slot.bytes);
      stream.copy({job.to + slot.offset, slot.data, slot.bytes});
    } else {
      stream.copy({slot.data, job.from + slot.offset, slot.bytes});
    }
    slot.transferred = stream.record(false);
  }
  std::ranges::for_each(slots, finish);
}

bool StagingArea::copy(std::byte* to, const std::byte* from, std::size_t bytes, bool is_upload) {
  const std::scoped_lock lock(mutex_);
  if (!prepare()) return false;

  Job job{to, from, bytes, is_upload};
  std::vector<std::exception_ptr> failures(streams_.size());
  const auto run = [&](std::size_t worker) noexcept {
    try {
      if (worker > 0) device_.make_current();  // A new thread would touch the first GPU too.
      work(worker, job);
    } catch (...) {
      failures[worker] = std::current_exception();
      ignoring_errors([&] { streams_[worker]->synchronize(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    const std::size_t workers = std::min(streams_.size(), bytes / slot_bytes_);
    // If a thread cannot start, the others take its chunks.
    ignoring_errors([&] {
      for (std::size_t worker = 1; worker < workers; ++worker) helpers.emplace_back(run, worker);
    });
    run(0);
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return true;
}

bool try_staged_copy(Device gpu, const Transfer& transfer) {
  const bool is_upload = transfer.to_device.is_cuda();
  if (transfer.rows > 1 || transfer.row_bytes < kMinStagedBytes ||
      is_upload == transfer.from_device.is_cuda() ||
      backend_of(gpu).type_of(gpu, is_upload ? transfer.from : transfer.to)) {
    return false;
  }
  return area_of(gpu).copy(transfer.to, transfer.from, transfer.row_bytes, is_upload);
}

}  // namespace detail

void set_staging(Device device, const StagingOptions& options) {
  constexpr const char* kOperation = "set_staging";
  detail::require_may_block(kOperation);
  const std::size_t least = options.threads * detail::kSlotsPerWorker * detail::kMinSlotBytes;
  if (options.bytes < least) {
    detail::fail(kOperation, options.threads, " threads need ", least, " bytes, not ",
                 options.bytes);
  }
  if (device.is_cuda()) detail::area_of(device).configure(options);
}

}  // namespace tenure
