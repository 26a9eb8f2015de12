// Communicators from MPI. This header includes <mpi.h>, and needs TENURE_HAS_MPI to be 1.
// The rules on blocking and errors are at the top of <tenure/memory.hpp>.
#pragma once

#include <memory>

#include <mpi.h>

#include <tenure/nn/communicator.hpp>

#pragma GCC visibility push(default)
namespace tenure {

/// All-reduces through MPI, for sessions on any device. GPU data is staged in pinned memory. Each
/// all-reduce blocks, and calls MPI on the caller's thread, so from the main thread
/// MPI_THREAD_FUNNELED is enough.
///
/// It works on a duplicate of `ranks`, so every rank must call this, and later destroy the result.
/// Throws `InvalidArgument` unless MPI is running and `ranks` is an intracommunicator. This and the
/// all-reduces throw `Error` if MPI fails.
[[nodiscard]] std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks);

/// As `mpi_communicator`, but uses NCCL if this build has it and each rank has a GPU to itself.
/// `device` is where this rank's session will be. Both functions may wait for the other ranks, and
/// this one also throws `Error` if NCCL fails.
[[nodiscard]] std::shared_ptr<Communicator> best_communicator(MPI_Comm ranks, Device device);

}  // namespace tenure
#pragma GCC visibility pop
