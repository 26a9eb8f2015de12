#include <bit>
#include <exception>
#include <thread>

#include <nccl.h>

#include <tenure/distributed/nccl.hpp>
#include <tenure/internal/cuda_call.hpp>

#include "own_nccl.hpp"
#include "require_summable.hpp"

namespace tenure {
namespace detail {
namespace {

void check_nccl(ncclResult_t status, const char* operation) {
  if (status == ncclSuccess) return;
  fail<Error>(operation, "NCCL failed: ", ncclGetErrorString(status), ". ",
              ncclGetLastError(nullptr));
}

class NcclCommunicator final : public Communicator {
 public:
  explicit NcclCommunicator(std::shared_ptr<ncclComm> ranks) : comm_(std::move(ranks)) {
    constexpr const char* kOperation = "nccl_communicator";
    int gpu = 0;
    check_nccl(ncclCommUserRank(comm_.get(), &rank_), kOperation);
    check_nccl(ncclCommCount(comm_.get(), &size_), kOperation);
    check_nccl(ncclCommCuDevice(comm_.get(), &gpu), kOperation);
    device_ = Device::cuda(gpu);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void sum(const TensorView<float>& values, const Stream& stream) override {
    all_reduce(values, ncclFloat32, stream);
  }
  void sum(const TensorView<double>& values, const Stream& stream) override {
    all_reduce(values, ncclFloat64, stream);
  }

 private:
  template <class T>
  void all_reduce(const TensorView<T>& values, ncclDataType_t type, const Stream& stream) {
    require_summable(values);
    if (stream.device() != device_) {
      fail(kSum, "the stream is on ", stream.device(), " but the NCCL communicator on ", device_);
    }
    const Guard<T> all = values.use_on(stream);
    const CurrentDevice current(device_);
    ncclResult_t status = ncclAllReduce(all.data(), all.data(), all.size(), type, ncclSum,
                                        comm_.get(), stream.native());
    // A non-blocking communicator may not have queued its kernel yet, and later work on the stream
    // must follow that kernel.
    while (status == ncclInProgress) {
      std::this_thread::yield();
      check_nccl(ncclCommGetAsyncError(comm_.get(), &status), kSum);
    }
    check_nccl(status, kSum);
  }

  std::shared_ptr<ncclComm> comm_;
  int rank_ = 0;
  int size_ = 0;
  Device device_;
};

/// Aborts during stack unwinding: `ncclCommDestroy` waits for the queued all-reduces, which never
/// finish if the other ranks do not make the same calls.
void close(ncclComm* ranks) {
  if (cuda_is_unloading()) return;
  std::uncaught_exceptions() > 0 ? ncclCommAbort(ranks) : ncclCommDestroy(ranks);
}

}  // namespace

GpuUuid uuid_of(Device gpu) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, gpu.index()), "best_communicator");
  return std::bit_cast<GpuUuid>(properties.uuid);
}

NcclUniqueId make_nccl_unique_id() {
  ncclUniqueId id{};
  check_nccl(ncclGetUniqueId(&id), "best_communicator");
  return std::bit_cast<NcclUniqueId>(id);
}

std::shared_ptr<Communicator> init_nccl_rank(const NcclUniqueId& unique_id, int rank, int size,
                                             Device gpu) {
  const CurrentDevice current(gpu);
  ncclComm* ranks = nullptr;
  check_nccl(ncclCommInitRank(&ranks, size, std::bit_cast<ncclUniqueId>(unique_id), rank),
             "best_communicator");
  return std::make_shared<NcclCommunicator>(std::shared_ptr<ncclComm>(ranks, close));
}

}  // namespace detail

std::shared_ptr<Communicator> nccl_communicator(ncclComm* ranks) {
  if (ranks == nullptr) detail::fail("nccl_communicator", "the communicator is null");
  return std::make_shared<detail::NcclCommunicator>(
      std::shared_ptr<ncclComm>(ranks, [](ncclComm* /*borrowed*/) {}));
}

}  // namespace tenure
