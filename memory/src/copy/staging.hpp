#pragma once

#include <mutex>
#include <vector>

#include <tenure/memory/staging.hpp>

#include "backend/backend.hpp"

namespace tenure::detail {

/// Copies between a device and pageable memory. The driver does that on one thread, at the speed of
/// one memcpy. Here each thread takes chunks in turn, and works on one of its two pinned slots
/// while the other's transfer is under way.
class StagingArea {
 public:
  explicit StagingArea(Device device) noexcept : device_(device) {}

  void configure(const StagingOptions& options);
  /// Blocks. False, with nothing copied, if staging is off or has no memory.
  bool copy(std::byte* to, const std::byte* from, std::size_t bytes, bool is_upload);

 private:
  struct Job;

  bool prepare();
  void work(std::size_t worker, Job& job) const;

  const Device device_;
  std::mutex mutex_;
  StagingOptions options_;
  std::size_t slot_bytes_ = 0;
  Region slots_;
  std::vector<std::unique_ptr<BackendStream>> streams_;
};

/// Copies through the GPU's staging area, if that is worth it.
bool try_staged_copy(Device gpu, const Transfer& transfer);

}  // namespace tenure::detail
