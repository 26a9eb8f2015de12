// What the module asks of the operating system. host_posix.cpp or host_windows.cpp defines it.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>

namespace tenure::detail::host {

[[nodiscard]] std::string processor_name();

[[nodiscard]] std::size_t physical_bytes();
/// What is free, with the caches that the system would drop.
[[nodiscard]] std::size_t available_bytes();
/// The same, with the free swap space.
[[nodiscard]] std::size_t obtainable_bytes();

/// Null if memory has run out.
[[nodiscard]] std::byte* allocate(std::size_t bytes, std::size_t alignment) noexcept;
void release(std::byte* data) noexcept;

/// Addresses with no memory behind them. Empty if there are not so many.
[[nodiscard]] std::span<std::byte> reserve(std::size_t bytes) noexcept;
void unreserve(std::span<std::byte> addresses) noexcept;
/// Makes reserved pages usable. They take memory once they are touched.
[[nodiscard]] bool commit(std::span<std::byte> pages) noexcept;
/// Gives back their memory and contents. They stay usable.
void discard(std::span<std::byte> pages) noexcept;
/// Makes them merely reserved again.
void decommit(std::span<std::byte> pages) noexcept;

/// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(number_); }

  explicit operator bool() const noexcept { return number_ >= 0; }
  [[nodiscard]] int number() const noexcept { return number_; }
  [[nodiscard]] Descriptor duplicate() const;

 private:
  static void close(int number) noexcept;

  int number_;
};

[[nodiscard]] long process_id() noexcept;
/// Throws if this system's processes cannot share memory through descriptors.
void require_sharing(const char* operation);
[[nodiscard]] Descriptor make_shared_memory(std::size_t bytes);
/// As `commit`, with that memory.
[[nodiscard]] bool commit_shared(std::span<std::byte> pages, const Descriptor& memory) noexcept;

}  // namespace tenure::detail::host
