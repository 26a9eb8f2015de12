// NCCL communicators that Tenure makes itself, for ranks that something else has started.
#pragma once

#include <array>
#include <memory>

#include <tenure/nn/communicator.hpp>

namespace tenure::detail {

/// Identifies a GPU across processes, in which its device index may differ.
using GpuUuid = std::array<char, 16>;
GpuUuid uuid_of(Device gpu);

/// The bytes of an `ncclUniqueId`. One rank makes it, and broadcasts it to the others.
using NcclUniqueId = std::array<char, 128>;
NcclUniqueId make_nccl_unique_id();

/// Makes this rank's communicator. Blocks until all ranks have called it.
std::shared_ptr<Communicator> init_nccl_rank(const NcclUniqueId& unique_id, int rank, int size,
                                             Device gpu);

}  // namespace tenure::detail
