#pragma once

#include <cstddef>
#include <cstdint>

#include "backend.hpp"

namespace tenure::detail {

/// How far `data` is from the next multiple of `alignment`, a power of two.
inline std::size_t padding_for(const std::byte* data, std::size_t alignment) noexcept {
  return -reinterpret_cast<std::uintptr_t>(data) & (alignment - 1);
}

/// Owns one allocation of a back end's, at any alignment. Freeing it may wait for the device.
class DriverMemory {
 public:
  DriverMemory(Device device, MemoryType type, std::size_t bytes, std::size_t alignment)
      : device_(device), type_(type) {
    const Backend& backend = backend_of(device);
    start_ = backend.allocate(device, type, bytes, alignment);
    if (padding_for(start_, alignment) > 0) {
      release();
      start_ = backend.allocate(device, type, bytes + alignment, alignment);
    }
    data_ = start_ + padding_for(start_, alignment);
  }
  DriverMemory(const DriverMemory&) = delete;
  DriverMemory& operator=(const DriverMemory&) = delete;
  ~DriverMemory() { release(); }

  /// Null if memory had run out.
  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  /// Whether `data()` lies past the pointer that the driver takes back.
  [[nodiscard]] bool is_padded() const noexcept { return data_ != start_; }
  void disown() noexcept { start_ = nullptr; }

 private:
  void release() noexcept {
    if (start_ != nullptr) backend_of(device_).release(device_, type_, start_);
  }

  Device device_;
  MemoryType type_;
  std::byte* start_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace tenure::detail
