// The processes that mpirun has started for one run, or this process alone.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <tenure/memory/error.hpp>
#include <tenure/nn/communicator.hpp>

namespace trainer {

struct AllReduceFlags {
  enum class Through : std::uint8_t { best, nccl, mpi };

  Through through = Through::best;
  double nccl_timeout_seconds = 600;
};

class Ranks {
 public:
  /// Joins the other ranks, if a launcher has started any. All but rank 0 then stop writing to
  /// stderr.
  Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  [[nodiscard]] int size() const { return size_; }
  /// Whether this is rank 0, which alone evaluates, saves and prints.
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  /// This rank's GPU, if `Device::best()` is one. The ranks on one machine take its usable GPUs
  /// round-robin.
  [[nodiscard]] tenure::Device local_gpu() const;
  /// Limits OpenMP to this rank's share of the machine's cores: on the calling thread, or on a CPU
  /// stream's worker thread.
  void share_cores() const;
  void share_cores(const tenure::Stream& stream) const;

  // These calls are collective: every rank must make them, in the same order.

  /// Returns null if there is only one rank.
  [[nodiscard]] std::shared_ptr<tenure::Communicator> communicator(
      tenure::Device device, const AllReduceFlags& flags) const;
  /// Replaces each number by the largest that any rank has in its place.
  void all_reduce_max(std::span<std::int64_t> numbers) const;
  /// Throws on every rank unless all pass the same text. `what` is a plural noun for the message.
  void require_same(std::string_view text, const char* what) const;

  /// Reports an error that ends this rank. If every rank fails within two seconds, rank 0 prints
  /// the cause and this returns. Otherwise this rank prints it, and aborts the whole job.
  void fail(const char* cause, int exit_code) const;

 private:
  // ranks_mpi.cpp or ranks_no_mpi.cpp defines these, and also `communicator` and `all_reduce_max`.
  void join();
  static void leave();
  [[nodiscard]] static bool all_fail_soon();
  static void abort_all(int exit_code);

  int size_;
  int rank_ = 0;
  int local_size_ = 1;
  int local_rank_ = 0;
};

}  // namespace trainer
