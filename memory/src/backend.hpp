// What the CPU and CUDA back ends provide. Ordering, pooling and checking are built on top, once.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include <tenure/memory/detail/region.hpp>

namespace tenure::detail {

/// A point in a queue's work.
class Marker {
 public:
  virtual ~Marker() = default;
  [[nodiscard]] virtual bool reached() const = 0;
  virtual void wait() const = 0;
  /// Both markers are timed, reached and of one device.
  [[nodiscard]] virtual double milliseconds_since(const Marker& start) const = 0;
};
using MarkerPtr = std::shared_ptr<const Marker>;

class Queue;

/// Captured work. Its replays never overlap each other.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay(Queue& queue) = 0;
};

/// A bare in-order queue. Destroying it waits for its work.
class Queue {
 public:
  virtual ~Queue() = default;
  [[nodiscard]] virtual CUstream_st* native() const noexcept = 0;

  /// `function` must not throw.
  virtual void call(std::function<void()> function) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  virtual void fill(std::span<std::byte> to, std::span<const std::byte> element) = 0;

  [[nodiscard]] virtual MarkerPtr mark(bool timed) = 0;
  virtual void wait(const MarkerPtr& marker) = 0;
  [[nodiscard]] virtual bool idle() = 0;
  virtual void synchronize() = 0;

  virtual void begin_capture() = 0;
  /// Leaves the queue usable even when it throws.
  virtual std::unique_ptr<Recording> end_capture() = 0;
};

class Backend {
 public:
  [[nodiscard]] virtual std::string name(Device device) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Queue> make_queue(Device device) const = 0;

  /// Aligned to `kAlignment`; null if memory has run out.
  [[nodiscard]] virtual std::byte* allocate(Device device, MemoryKind kind,
                                            std::size_t bytes) const = 0;
  virtual void release(Device device, MemoryKind kind, std::byte* data) const noexcept = 0;

  /// These two are complete when they return.
  virtual void copy(Device device, std::byte* to, const std::byte* from,
                    std::size_t bytes) const = 0;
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

inline const Backend& backend_of(Device device) noexcept {
  return device.is_cuda() ? *cuda_support().backend : cpu_backend();
}

}  // namespace tenure::detail
