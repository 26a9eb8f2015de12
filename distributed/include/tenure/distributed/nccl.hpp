// Communicators from NCCL. They need TENURE_HAS_NCCL to be 1.
// The rules on blocking and errors are at the top of <tenure/memory.hpp>.
#pragma once

#include <memory>

#include <tenure/nn/communicator.hpp>

struct ncclComm;  // What an ncclComm_t points to.

#pragma GCC visibility push(default)
namespace tenure {

/// All-reduces through your `ncclComm_t`, which must outlive the work queued on it. An all-reduce
/// does not block. It is queued on the session's stream, which must be on that communicator's GPU.
///
/// Throws `InvalidArgument` for null. This and the all-reduces throw `Error` if NCCL fails.
[[nodiscard]] std::shared_ptr<Communicator> nccl_communicator(ncclComm* ranks);

}  // namespace tenure
#pragma GCC visibility pop
