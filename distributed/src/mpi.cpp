#include <algorithm>
#include <span>
#include <type_traits>

#include <tenure/distributed/mpi.hpp>
#include <tenure/memory/owners.hpp>

#include "checks.hpp"
#include "mpi_group.hpp"

namespace tenure {
namespace {

using namespace detail;

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm ranks) : group_(ranks, "mpi_communicator") {}

  [[nodiscard]] int rank() const override { return group_.rank(); }
  [[nodiscard]] int size() const override { return group_.size(); }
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
                              std::is_same_v<T, float> ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM,
                              group_.native()),
                kSum);
      values = values.subspan(count);
    }
  }

  MpiGroup group_;
  HostPinnedPtr<std::byte> pinned_;
};

}  // namespace

std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks) {
  return std::make_shared<MpiCommunicator>(ranks);
}

}  // namespace tenure
