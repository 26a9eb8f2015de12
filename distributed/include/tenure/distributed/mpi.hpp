// Communicators from MPI. This header includes <mpi.h>, and needs TENURE_HAS_MPI to be 1.
// The rules on blocking and errors are at the top of <tenure/memory.hpp>.
#pragma once

#include <memory>

#include <mpi.h>

#include <tenure/api.hpp>
#include <tenure/distributed/nccl.hpp>
#include <tenure/nn/communicator.hpp>

namespace tenure {

/// All-reduces through MPI, for sessions on any device. GPU data is staged in pinned memory. Each
/// all-reduce blocks, and calls MPI on the caller's thread, so from the main thread
/// MPI_THREAD_FUNNELED is enough.
///
/// It works on a duplicate of `ranks`, so every rank must call this, and later destroy the result.
/// Throws `InvalidArgument` unless MPI is running and `ranks` is an intracommunicator. This and the
/// all-reduces throw `Error` if MPI fails.
[[nodiscard]] TENURE_API std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks);

/// Starts NCCL among the same ranks, and tries a sum. `gpu` is where this rank's session will be.
/// If that fails on any rank, or takes more than the time limit or else ten minutes, every rank
/// throws the same `Error`. So they may all go on with `mpi_communicator`.
[[nodiscard]] TENURE_API std::shared_ptr<Communicator> start_nccl(MPI_Comm ranks, Device gpu,
                                                                  const NcclOptions& options = {});

/// `start_nccl` if this build has NCCL and each rank has a GPU to itself, and otherwise
/// `mpi_communicator`. All three may wait for the other ranks.
[[nodiscard]] TENURE_API std::shared_ptr<Communicator> best_communicator(
    MPI_Comm ranks, Device device, const NcclOptions& options = {});

}  // namespace tenure
