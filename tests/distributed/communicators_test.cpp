// Each rank of an mpirun job runs these cases, in step.
#include <cstdlib>
#include <string>

#include <tenure/distributed/mpi.hpp>
#if TENURE_HAS_NCCL
#include <nccl.h>

#include <tenure/distributed/nccl.hpp>
#endif

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

struct RunningMpi {
  RunningMpi() {
    try {
      std::ignore = mpi_communicator(MPI_COMM_WORLD);
    } catch (const InvalidArgument& error) {
      fault_before_start = error.what();
    }
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
    // NCCL refuses two ranks on one GPU, unless it takes them for two machines. They then talk
    // through its sockets.
    ::setenv("NCCL_HOSTID", ("rank-" + std::to_string(world_rank())).c_str(), 0);
    ::setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  }
  RunningMpi(const RunningMpi&) = delete;
  RunningMpi& operator=(const RunningMpi&) = delete;
  ~RunningMpi() { MPI_Finalize(); }

  static inline std::string fault_before_start;
};

template <class T>
void check_sums(const OnDevice& on, Communicator& communicator) {
  const auto own = static_cast<T>(communicator.rank() + 1);
  auto values = upload<T>(on, {2, 2}, {own, 1, -own, 0});
  communicator.sum(values.view(), on.stream);
  const double ranks = communicator.size();
  check_equal(values.read_to_vec(), {ranks * (ranks + 1) / 2, ranks, -ranks * (ranks + 1) / 2, 0});
  check_throws([&] { communicator.sum(values.transposed(), on.stream); }, "must be contiguous");
}

/// `ranks` says what to expect: a communicator that took itself for one rank would pass the rest.
void check_works(const OnDevice& on, const std::shared_ptr<Communicator>& communicator,
                 MPI_Comm ranks = MPI_COMM_WORLD) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(ranks, &rank);
  MPI_Comm_size(ranks, &size);
  BOOST_CHECK_EQUAL(communicator->rank(), rank);
  BOOST_CHECK_EQUAL(communicator->size(), size);
  check_sums<float>(on, *communicator);
  check_sums<double>(on, *communicator);

  const Dataset data(upload(on, {35, 6}, random_floats(210, 1)),
                     upload(on, {35}, random_labels(35, 3, 2)));
  for (const Model& model : {make_mlp({6, 16, 3}), rich_model()}) {
    Session alone(model, on.device, {.optimizer = Sgd{0.1}});
    Session together(model, on.device, {.optimizer = Sgd{0.1}, .communicator = communicator});
    alone.train_epoch(data, {.batch_size = 8});
    together.train_epoch(data, {.batch_size = 8});
    const Weights weights = together.weights();
    BOOST_CHECK(weights != model.weights());
    BOOST_CHECK_EQUAL(together.progress().skipped_steps, 0);
    for (const auto& [name, parameter] : alone.weights()) {
      check_close(weights.at(name).to_floats(), parameter.to_floats());
    }
    BOOST_CHECK_EQUAL(together.progress().rows, 35);
  }
}

}  // namespace

BOOST_TEST_GLOBAL_FIXTURE(RunningMpi);

BOOST_AUTO_TEST_SUITE(communicators)

DEVICE_TEST(mpi_trains_as_one_rank_does) { check_works(*this, mpi_communicator(MPI_COMM_WORLD)); }

DEVICE_TEST(the_best_one_serves_ranks_on_one_device_and_a_rank_alone) {
  check_works(*this, best_communicator(MPI_COMM_WORLD, device));
  check_works(*this, best_communicator(MPI_COMM_SELF, device), MPI_COMM_SELF);
}

DEVICE_TEST(an_applications_own_communicator_is_left_to_it) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, world_rank(), &half);
  const auto communicator = mpi_communicator(half);
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(half, &copy);
  MPI_Comm_free(&half);
  BOOST_CHECK_EQUAL(communicator->rank(), world_rank() / 2);
  check_works(*this, communicator, copy);
  MPI_Comm_free(&copy);
}

BOOST_AUTO_TEST_CASE(mpi_must_be_running_with_a_communicator) {
  check_contains(RunningMpi::fault_before_start, "between MPI_Init and MPI_Finalize");
  check_throws([] { std::ignore = mpi_communicator(MPI_COMM_NULL); }, "MPI_COMM_NULL");
}

DEVICE_TEST(if_nccl_cannot_start_on_one_rank_all_throw) {
  const Device own = world_rank() == 0 ? Device::cpu() : device;
  check_throws<Error>([&] { std::ignore = start_nccl(MPI_COMM_WORLD, own); },
                      TENURE_HAS_NCCL ? "the device is the cpu (rank 0)" : "has no NCCL");
  check_works(*this, mpi_communicator(MPI_COMM_WORLD));
}

#if TENURE_HAS_NCCL
GPU_TEST(nccl_trains_as_one_rank_does) { check_works(*this, start_nccl(MPI_COMM_WORLD, device)); }

GPU_TEST(a_sum_that_the_other_ranks_never_join_is_aborted) {
  using namespace std::chrono_literals;
  const auto inputs = upload(*this, {1, 2}, {1.0F, 2.0F});
  const auto labels = upload(*this, {1}, random_labels(1, 2, 1));
  for (const bool has_limit : {true, false}) {
    const auto communicator =
        start_nccl(MPI_COMM_WORLD, device, has_limit ? NcclOptions{10s} : NcclOptions{});
    const auto train = [&] {
      Session session(make_mlp({2, 2}), device, {.optimizer = Sgd{}, .communicator = communicator});
      session.step(inputs, labels);
      session.stream().synchronize();
      if (world_rank() == 0) return;
      session.step(inputs, labels);
      if (has_limit) std::ignore = session.weights();
      throw std::logic_error("the caller's");
    };
    if (world_rank() == 0) {
      train();
    } else {
      check_throws<std::exception>(train, has_limit ? "is aborted" : "the caller's");
      check_throws<Error>([&] { communicator->throw_if_failed(); }, "is aborted");
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

GPU_TEST(an_applications_nccl_communicator_trains_as_one_rank_does) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  ncclUniqueId id{};
  if (world_rank() == 0) BOOST_REQUIRE(ncclGetUniqueId(&id) == ncclSuccess);
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t ranks = nullptr;
  BOOST_REQUIRE(cudaSetDevice(device.index()) == cudaSuccess);
  BOOST_REQUIRE(ncclCommInitRank(&ranks, size, id, world_rank()) == ncclSuccess);

  const auto communicator = nccl_communicator(ranks);
  BOOST_CHECK_EQUAL(communicator->size(), size);
  check_works(*this, communicator);
  const OnDevice cpu(Device::cpu());
  check_throws([&] { check_sums<float>(cpu, *communicator); }, "the stream is on cpu");
  check_throws([] { std::ignore = nccl_communicator(nullptr); }, "is null");
  BOOST_CHECK(ncclCommDestroy(ranks) == ncclSuccess);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
