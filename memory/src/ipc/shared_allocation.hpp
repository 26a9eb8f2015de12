// Memory that processes share. Each piece has pages of its own, which the system counts references
// to. So an importer sees no other block, and nothing depends on how the other process ends.
#pragma once

#include <memory>

#include "tracking/allocation.hpp"

namespace tenure::detail {

class SharedPages {
 public:
  /// Reserves addresses for at least `bytes`.
  SharedPages(const char* operation, Device device, std::size_t bytes);
  SharedPages(const SharedPages&) = delete;
  SharedPages& operator=(const SharedPages&) = delete;
  ~SharedPages();

  /// Maps the memory of another process or, with no descriptor, new memory. False if it has run
  /// out.
  [[nodiscard]] bool map(const host::Descriptor& imported);

  [[nodiscard]] std::span<std::byte> pages() const noexcept { return pages_; }
  [[nodiscard]] bool is_imported() const noexcept { return is_imported_; }
  [[nodiscard]] host::Descriptor export_memory() const { return range_->export_memory(); }

 private:
  std::unique_ptr<ShareableRange> range_;
  std::span<std::byte> pages_;
  bool is_mapped_ = false;
  bool is_imported_ = false;
};

class SharedAllocation final : public DeferringAllocation {
 public:
  /// The region of a new allocation. A `PoolPtr` that moves here keeps its `origin`.
  static Region make(const char* operation, Device device, std::size_t bytes,
                     std::size_t alignment = kDefaultAlignment, const Origin& origin = {},
                     const host::Descriptor& imported = host::Descriptor());
  ~SharedAllocation() override { finish_all_work(); }

  [[nodiscard]] Origin origin() const override { return {pool_.get(), stream_}; }
  [[nodiscard]] SharedPages* shared_pages() noexcept override { return &pages_; }

 private:
  SharedAllocation(const char* operation, Device device, std::size_t bytes, const Origin& origin);

  std::shared_ptr<PoolState> pool_;
  StreamPtr stream_;
  SharedPages pages_;
};

}  // namespace tenure::detail
