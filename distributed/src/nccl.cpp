// The one file that names NCCL's symbols. A program that does not call it need not load NCCL.
#include <tenure/internal/fail.hpp>

#include "nccl_group.hpp"

namespace tenure {

std::shared_ptr<Communicator> nccl_communicator(ncclComm* ranks, const NcclOptions& options) {
  if (ranks == nullptr) detail::fail("nccl_communicator", "the communicator is null");
  const detail::NcclCalls linked{ncclAllReduce,    ncclCommAbort,      ncclCommCount,
                                 ncclCommCuDevice, ncclCommDestroy,    ncclCommGetAsyncError,
                                 ncclCommUserRank, ncclGetErrorString, ncclGetLastError};
  return detail::make_nccl_communicator(linked, ranks, detail::Ownership::borrowed, options);
}

}  // namespace tenure
