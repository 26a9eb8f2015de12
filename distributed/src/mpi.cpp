#include <algorithm>
#include <array>
#include <exception>
#include <set>
#include <span>
#include <type_traits>
#include <vector>

#include <tenure/distributed/mpi.hpp>
#include <tenure/memory/owners.hpp>

#include "own_nccl.hpp"
#include "require_summable.hpp"

namespace tenure {
namespace {

using namespace detail;

void check_mpi(int status, const char* operation) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(status, cause.data(), &length);
  fail<Error>(operation, "MPI failed: ", cause.data());
}

bool mpi_is_running() {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun != 0 && has_ended == 0;
}

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(MPI_Comm ranks, const char* operation) {
    if (!mpi_is_running()) fail(operation, "call this between MPI_Init and MPI_Finalize");
    if (ranks == MPI_COMM_NULL) fail(operation, "the communicator is MPI_COMM_NULL");
    int is_intercommunicator = 0;
    check_mpi(MPI_Comm_test_inter(ranks, &is_intercommunicator), operation);
    if (is_intercommunicator != 0) fail(operation, "this is an intercommunicator");
    check_mpi(MPI_Comm_dup(ranks, &comm_), operation);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }
  ~MpiCommunicator() override {
    if (mpi_is_running()) MPI_Comm_free(&comm_);
  }

  [[nodiscard]] MPI_Comm native() const { return comm_; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void sum(const TensorView<float>& values, const Stream& stream) override {
    all_reduce_on_host(values, stream);
  }
  void sum(const TensorView<double>& values, const Stream& stream) override {
    all_reduce_on_host(values, stream);
  }

 private:
  template <class T>
  void all_reduce_on_host(const TensorView<T>& values, const Stream& stream) {
    require_summable(values);
    if (!mpi_is_running()) fail(kSum, "MPI_Finalize has been called");
    const Guard<T> all = values.use_on(stream);
    stream.synchronize();
    const Device device = stream.device();
    if (!device.is_cuda()) {
      all_reduce(std::span(all.data(), all.size()));
      return;
    }

    const std::size_t bytes = all.size() * sizeof(T);
    if (pinned_.size() < bytes || pinned_.device() != device) pinned_ = {device, bytes};
    auto staged = pinned_.slice(0, bytes);
    DeviceSpan<T> placed(device, all.data(), all.size());
    placed.bytes().memcpy_to_async(staged, stream);
    all_reduce(std::span(reinterpret_cast<T*>(staged.span().data()), all.size()));
    staged.memcpy_to_async(placed.bytes(), stream);
  }

  template <class T>
  void all_reduce(std::span<T> values) {
    constexpr std::size_t kMaxCount = std::size_t{1} << 28;  // MPI counts in int.
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), kMaxCount);
      check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count),
                              std::is_same_v<T, float> ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, comm_),
                kSum);
      values = values.subspan(count);
    }
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  HostPinnedPtr<std::byte> pinned_;
};

}  // namespace

std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks) {
  return std::make_shared<MpiCommunicator>(ranks, "mpi_communicator");
}

std::shared_ptr<Communicator> best_communicator(MPI_Comm ranks, [[maybe_unused]] Device device) {
  constexpr const char* kOperation = "best_communicator";
  auto mpi = std::make_shared<MpiCommunicator>(ranks, kOperation);
  if constexpr (TENURE_HAS_NCCL != 0) {
    constexpr GpuUuid kNoGpu{};
    const GpuUuid own = device.is_cuda() ? uuid_of(device) : kNoGpu;
    std::vector<GpuUuid> all(mpi->size());
    check_mpi(MPI_Allgather(own.data(), sizeof(own), MPI_BYTE, all.data(), sizeof(own), MPI_BYTE,
                            mpi->native()),
              kOperation);
    const std::set distinct(all.begin(), all.end());
    if (distinct.size() < all.size() || distinct.contains(kNoGpu)) return mpi;

    // If the first rank fails, the others must not be left waiting for it.
    NcclUniqueId unique_id{};
    std::exception_ptr failure;
    try {
      if (mpi->rank() == 0) unique_id = make_nccl_unique_id();
    } catch (const Error&) {
      failure = std::current_exception();
    }
    check_mpi(MPI_Bcast(unique_id.data(), sizeof(unique_id), MPI_BYTE, 0, mpi->native()),
              kOperation);
    if (failure) std::rethrow_exception(failure);
    if (unique_id == NcclUniqueId{}) fail<Error>(kOperation, "NCCL did not start on rank 0");
    return init_nccl_rank(unique_id, mpi->rank(), mpi->size(), device);
  }
  return mpi;
}

}  // namespace tenure
