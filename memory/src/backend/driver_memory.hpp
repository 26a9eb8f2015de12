#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include <tenure/internal/restrictions.hpp>
#include <tenure/memory/error.hpp>

#include "backend.hpp"

namespace tenure::detail {

/// How far `data` is from the next multiple of `alignment`, a power of two.
inline std::size_t padding_for(const std::byte* data, std::size_t alignment) noexcept {
  return -reinterpret_cast<std::uintptr_t>(data) & (alignment - 1);
}

/// Owns one allocation of a back end's or of a source's, at any alignment. Freeing it may wait for
/// the device.
class DriverMemory {
 public:
  DriverMemory(Device device, MemoryType type, std::size_t bytes, std::size_t alignment,
               std::shared_ptr<const MemorySource> source = nullptr)
      : device_(device), type_(type), source_(std::move(source)) {
    allocate(bytes, alignment);
    if (padding_for(start_, alignment) > 0) {
      release();
      allocate(bytes + alignment, alignment);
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
  void allocate(std::size_t bytes, std::size_t alignment) {
    bytes_ = bytes;
    start_ =
        source_ ? ask_source() : backend_of(device_).allocate(device_, type_, bytes, alignment);
  }
  [[nodiscard]] std::byte* ask_source() const try {
    return static_cast<std::byte*>(source_->allocate(bytes_));
  } catch (const std::bad_alloc&) {
    return nullptr;
  } catch (const OutOfMemory&) {
    return nullptr;
  }
  void release() noexcept {
    if (start_ == nullptr) return;
    if (source_) {
      ignoring_errors([this] { source_->deallocate(start_, bytes_); });
    } else {
      backend_of(device_).release(device_, type_, start_);
    }
  }

  Device device_;
  MemoryType type_;
  std::shared_ptr<const MemorySource> source_;
  std::size_t bytes_ = 0;
  std::byte* start_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace tenure::detail
