// NCCL communicators that Tenure makes itself, for ranks that something else has started.
#pragma once

#include <array>
#include <memory>

#include <tenure/distributed/nccl.hpp>
#include <tenure/memory/owners.hpp>

namespace tenure::detail {

inline constexpr const char* kStartNccl = "start_nccl";

/// Identifies a GPU across processes, in which its device index may differ.
using GpuUuid = std::array<char, 16>;
GpuUuid uuid_of(Device gpu);

/// The bytes of an `ncclUniqueId`. One rank makes it, and broadcasts it to the others.
using NcclUniqueId = std::array<char, 128>;
NcclUniqueId make_nccl_unique_id();

/// One rank's part in starting NCCL. No call waits for the other ranks, so the caller can hear of
/// their failures. Destroying it before `finish` aborts the start.
class NcclStart {
 public:
  /// Loads NCCL.
  explicit NcclStart(Device gpu);
  NcclStart(const NcclStart&) = delete;
  NcclStart& operator=(const NcclStart&) = delete;
  ~NcclStart();

  /// Call this until it returns true. NCCL connects the ranks at their first sum, so it makes one.
  bool advance(const NcclUniqueId& unique_id, int rank, int size);
  std::shared_ptr<Communicator> finish(const NcclOptions& options);

 private:
  Stream stream_;
  DevicePtr<float> trial_;
  ncclComm* ranks_ = nullptr;
  bool has_begun_sum_ = false;
};

}  // namespace tenure::detail
