// What the CPU and CUDA back ends provide. Ordering, pooling and checking are built on top, once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include <tenure/memory/detail/region.hpp>

namespace tenure::detail {

/// A point in a queue's work.
class BackendEvent {
 public:
  virtual ~BackendEvent() = default;
  [[nodiscard]] virtual bool ready() const = 0;
  virtual void wait() const = 0;
  /// Both events are timed, ready and of one device.
  [[nodiscard]] virtual double milliseconds_since(const BackendEvent& start) const = 0;
};
using EventPtr = std::shared_ptr<const BackendEvent>;

/// A null event has been ready.
inline void wait_for_event(const EventPtr& event) {
  if (event) event->wait();
}

/// A copy of `rows` runs of bytes. Pitches count only if there are several.
struct Transfer {
  std::byte* to;
  const std::byte* from;
  std::size_t row_bytes;
  std::size_t rows = 1;
  std::size_t to_pitch = 0;
  std::size_t from_pitch = 0;
  /// The CPU stands for all host memory.
  Device to_device;
  Device from_device;

  void run_on_host() const noexcept;
};

class BackendStream;

/// Captured work. Its replays never overlap each other.
class BackendGraph {
 public:
  virtual ~BackendGraph() = default;
  virtual void replay(BackendStream& queue) = 0;
};

/// A bare in-order queue. Destroying it waits for its work, unless it is borrowed.
class BackendStream {
 public:
  virtual ~BackendStream() = default;
  [[nodiscard]] virtual CUstream_st* native() const noexcept = 0;

  /// `function` must not throw.
  virtual void call(std::function<void()> function) = 0;
  virtual void copy(const Transfer& transfer) = 0;
  virtual void fill(std::span<std::byte> to, std::span<const std::byte> element) = 0;

  [[nodiscard]] virtual EventPtr record(bool timed) = 0;
  virtual void wait(const EventPtr& event) = 0;
  [[nodiscard]] virtual bool idle() = 0;
  virtual void synchronize() = 0;

  [[nodiscard]] virtual bool can_capture() const noexcept { return true; }
  virtual void begin_capture() = 0;
  /// Leaves the queue usable even when it throws.
  virtual std::unique_ptr<BackendGraph> end_capture() = 0;

  /// Whether the lender of a borrowed queue is capturing it.
  [[nodiscard]] virtual bool captured_by_owner() { return false; }
  /// Keeps `object` until the lender's graph, its copies and their launches are all gone.
  virtual void keep_for_owners_graph(const std::shared_ptr<void>& /*object*/) {}
};

/// Reserved addresses, behind which memory is put and removed page by page.
class AddressRange {
 public:
  virtual ~AddressRange() = default;
  [[nodiscard]] virtual std::span<std::byte> addresses() const noexcept = 0;
  [[nodiscard]] virtual std::size_t page_bytes() const noexcept = 0;
  /// False if memory has run out.
  [[nodiscard]] virtual bool map(std::span<std::byte> pages) = 0;
  /// Takes exactly what one `map` was given.
  virtual void unmap(std::span<std::byte> pages) noexcept = 0;
};

/// A stream of someone else's.
struct ForeignStream {
  /// The stream's own number or, while it is captured, the capture's. Neither is ever reused.
  std::pair<bool, std::uint64_t> identity;
  /// The handle names another stream on each thread.
  bool per_thread;
  std::unique_ptr<BackendStream> queue;
};

class Backend {
 public:
  [[nodiscard]] virtual std::string name(Device device) const = 0;
  virtual void make_current(Device device) const = 0;
  [[nodiscard]] virtual std::unique_ptr<BackendStream> make_stream(Device device) const = 0;
  [[nodiscard]] virtual ForeignStream borrow_stream(Device device, CUstream_st* native) const = 0;

  /// Aligned to `kAlignment`; null if memory has run out.
  [[nodiscard]] virtual std::byte* allocate(Device device, MemoryKind kind,
                                            std::size_t bytes) const = 0;
  virtual void release(Device device, MemoryKind kind, std::byte* data) const noexcept = 0;
  /// All of the device's memory, in use or not.
  [[nodiscard]] virtual std::size_t capacity(Device device) const = 0;
  [[nodiscard]] virtual std::size_t free_memory(Device device) const = 0;
  /// At least `bytes`; null if the system cannot do that.
  [[nodiscard]] virtual std::unique_ptr<AddressRange> reserve_addresses(
      Device device, std::size_t bytes) const = 0;
  /// Whether host memory is page-locked, so that a copy needs no staging.
  [[nodiscard]] virtual bool is_pinned(Device device, const std::byte* data) const = 0;

  /// These two are complete when they return.
  virtual void copy(Device device, const Transfer& transfer) const = 0;
  virtual void fill(Device device, std::span<std::byte> to,
                    std::span<const std::byte> element) const = 0;

 protected:
  ~Backend() = default;  // Trivial, so that back ends outlive the program's static owners.
};

struct CudaSupport {
  const Backend* backend = nullptr;
  int device_count = 0;
  /// Why `device_count` is 0.
  const char* absence = "";
};

const Backend& cpu_backend() noexcept;
const CudaSupport& cuda_support() noexcept;

/// The device whose back end must do a blocking operation on the region.
inline Device handler_of(const Region& region) noexcept {
  return region.kind == MemoryKind::device ? region.device : Device::cpu();
}

inline const Backend& backend_of(Device device) noexcept {
  return device.is_cuda() ? *cuda_support().backend : cpu_backend();
}

}  // namespace tenure::detail
