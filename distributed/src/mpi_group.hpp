#pragma once

#include <array>

#include <mpi.h>

#include <tenure/internal/fail.hpp>

namespace tenure::detail {

inline void check_mpi(int status, const char* operation) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(status, cause.data(), &length);
  fail<Error>(operation, "MPI failed: ", cause.data());
}

inline bool mpi_is_running() {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun != 0 && has_ended == 0;
}

/// A duplicate of the caller's communicator, whose errors are returned.
class MpiGroup {
 public:
  MpiGroup(MPI_Comm ranks, const char* operation) {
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
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;
  ~MpiGroup() {
    if (mpi_is_running()) MPI_Comm_free(&comm_);
  }

  [[nodiscard]] MPI_Comm native() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace tenure::detail
