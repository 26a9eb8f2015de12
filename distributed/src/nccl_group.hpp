#pragma once

#include <memory>
#include <string>

#include <nccl.h>

#include <tenure/distributed/nccl.hpp>

namespace tenure::detail {

/// The functions of the NCCL that made a communicator: the program's, or one that Tenure loaded.
struct NcclCalls {
  decltype(&ncclAllReduce) all_reduce;
  decltype(&ncclCommAbort) abort;
  decltype(&ncclCommCount) count;
  decltype(&ncclCommCuDevice) device;
  decltype(&ncclCommDestroy) destroy;
  decltype(&ncclCommGetAsyncError) async_error;
  decltype(&ncclCommUserRank) rank;
  decltype(&ncclGetErrorString) error_string;
  decltype(&ncclGetLastError) last_error;

  [[nodiscard]] std::string describe(ncclResult_t status) const;
  /// False for `ncclInProgress`. Throws `Error` for a failure.
  bool check(ncclResult_t status, const char* operation) const;
  /// The same for the last call on a communicator that does not block.
  [[nodiscard]] bool has_completed(ncclComm* ranks, const char* operation) const;
};

enum class Ownership : bool { borrowed, own };

/// If this throws, `ranks` is still the caller's.
std::shared_ptr<Communicator> make_nccl_communicator(const NcclCalls& nccl, ncclComm* ranks,
                                                     Ownership ownership,
                                                     const NcclOptions& options);

}  // namespace tenure::detail
