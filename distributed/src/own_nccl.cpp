#include "own_nccl.hpp"

#include <bit>
#include <utility>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/shared_library.hpp>

#include "nccl_group.hpp"

namespace tenure::detail {

namespace {

struct LoadedNccl {
  SharedLibrary library{kStartNccl, "libnccl.so.2", TENURE_NCCL_FOLDER};

  TENURE_LIBRARY_FUNCTION(unique_id, ncclGetUniqueId);
  TENURE_LIBRARY_FUNCTION(init_rank, ncclCommInitRankConfig);
#define TENURE_FIND(name) library.find<decltype(name)>(#name)
  NcclCalls calls{TENURE_FIND(ncclAllReduce),    TENURE_FIND(ncclCommAbort),
                  TENURE_FIND(ncclCommCount),    TENURE_FIND(ncclCommCuDevice),
                  TENURE_FIND(ncclCommDestroy),  TENURE_FIND(ncclCommGetAsyncError),
                  TENURE_FIND(ncclCommUserRank), TENURE_FIND(ncclGetErrorString),
                  TENURE_FIND(ncclGetLastError)};
#undef TENURE_FIND
};

const LoadedNccl& loaded_nccl() {
  static const auto* const loaded = new LoadedNccl;
  return *loaded;
}

}  // namespace

GpuUuid uuid_of(Device gpu) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, gpu.index()), "best_communicator");
  return std::bit_cast<GpuUuid>(properties.uuid);
}

NcclUniqueId make_nccl_unique_id() {
  ncclUniqueId id{};
  loaded_nccl().calls.check(loaded_nccl().unique_id(&id), kStartNccl);
  return std::bit_cast<NcclUniqueId>(id);
}

NcclStart::NcclStart(Device gpu) : stream_(gpu), trial_(gpu, 1) {
  loaded_nccl();
  trial_.fill(0);
}

NcclStart::~NcclStart() {
  if (ranks_ == nullptr) return;
  ignoring_errors([this] {
    const CurrentDevice current(stream_.device());
    loaded_nccl().calls.abort(ranks_);
  });
}

bool NcclStart::advance(const NcclUniqueId& unique_id, int rank, int size) {
  const NcclCalls& nccl = loaded_nccl().calls;
  const CurrentDevice current(stream_.device());
  if (ranks_ == nullptr) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;  // Only such a communicator can be aborted safely at any time.
    nccl.check(loaded_nccl().init_rank(&ranks_, size, std::bit_cast<ncclUniqueId>(unique_id), rank,
                                       &config),
               kStartNccl);
  }
  if (!nccl.has_completed(ranks_, kStartNccl)) return false;
  if (std::exchange(has_begun_sum_, true)) {
    const cudaError_t status = cudaStreamQuery(stream_.native());
    if (status != cudaErrorNotReady) check_cuda(status, kStartNccl);
    return status == cudaSuccess;
  }
  nccl.check(nccl.all_reduce(trial_.get(), trial_.get(), 1, ncclFloat32, ncclSum, ranks_,
                             stream_.native()),
             kStartNccl);
  return false;
}

std::shared_ptr<Communicator> NcclStart::finish(const NcclOptions& options) {
  auto communicator = make_nccl_communicator(loaded_nccl().calls, ranks_, Ownership::own, options);
  ranks_ = nullptr;
  return communicator;
}

}  // namespace tenure::detail
