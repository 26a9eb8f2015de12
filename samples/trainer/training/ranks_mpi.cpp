#include <array>
#include <chrono>
#include <thread>

#include <fmt/format.h>

#include <tenure/distributed/mpi.hpp>

#include "output/messages.hpp"
#include "ranks.hpp"

namespace trainer {
namespace {

/// A communicator for failed ranks alone, since the others may be in the middle of any collective.
MPI_Comm failures = MPI_COMM_NULL;

}  // namespace

void Ranks::join() {
  int granted = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != size_) {
    MPI_Finalize();
    throw tenure::Error(
        fmt::format("the launcher started {} ranks, but MPI sees {}; use the mpirun of the MPI "
                    "that this was built with",
                    size_, size));
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_dup(MPI_COMM_WORLD, &failures);
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &local_size_);
  MPI_Comm_rank(machine, &local_rank_);
  MPI_Comm_free(&machine);
}

void Ranks::leave() { MPI_Finalize(); }

std::shared_ptr<tenure::Communicator> Ranks::communicator(tenure::Device device,
                                                          const AllReduceFlags& flags) const {
  using Through = AllReduceFlags::Through;
  if (size_ == 1) return nullptr;
  require_same(fmt::to_string(static_cast<int>(flags.through)), "--all-reduce flags");
  std::array<std::int64_t, 1> has_gpu{device.is_cuda() ? 1 : 0};
  all_reduce_max(has_gpu);
  if (flags.through == Through::nccl || (flags.through == Through::best && has_gpu[0] != 0)) {
    const std::chrono::duration<double> limit(flags.nccl_timeout_seconds);
    try {
      return tenure::start_nccl(MPI_COMM_WORLD, device,
                                {std::chrono::ceil<std::chrono::milliseconds>(limit)});
    } catch (const tenure::Error& error) {
      if (flags.through == Through::nccl) throw;
      note("the ranks use MPI, which is slower, since NCCL did not start: {}", error.what());
    }
  }
  return tenure::mpi_communicator(MPI_COMM_WORLD);
}

void Ranks::all_reduce_max(std::span<std::int64_t> numbers) const {
  if (size_ == 1) return;
  MPI_Allreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()), MPI_INT64_T,
                MPI_MAX, MPI_COMM_WORLD);
}

bool Ranks::all_fail_soon() {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(failures, &barrier);
  int has_completed = 0;
  while (has_completed == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
    MPI_Test(&barrier, &has_completed, MPI_STATUS_IGNORE);
  }
  return has_completed != 0;
}

void Ranks::abort_all(int exit_code) { MPI_Abort(MPI_COMM_WORLD, exit_code); }

}  // namespace trainer
