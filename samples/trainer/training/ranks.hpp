// The processes that mpirun has started for one run, or this one alone.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <tenure/memory/error.hpp>
#include <tenure/nn/communicator.hpp>

namespace trainer {

class Ranks {
 public:
  /// Joins the others, if a launcher has started any. All but the leader then fall silent.
  Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  [[nodiscard]] int size() const { return size_; }
  /// The leader alone evaluates, saves and prints.
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  /// The ranks of one machine take its GPUs in turn.
  [[nodiscard]] tenure::Device local_gpu() const;
  /// Gives this thread, and the stream's if it is the CPU's, this rank's part of the machine's
  /// cores.
  void share_cores() const;
  void share_cores(const tenure::Stream& stream) const;

  // Every rank must make these calls, in the same order.

  /// Null for a process that is alone.
  [[nodiscard]] std::shared_ptr<tenure::Communicator> communicator(tenure::Device device) const;
  /// Replaces each number by the largest that any rank has in its place.
  void all_reduce_max(std::span<std::int64_t> numbers) const;
  /// Throws on every rank unless all have the same text. `what` is a plural noun.
  void require_same(std::string_view text, const char* what) const;

  /// For a rank that cannot go on. If the others cannot either, the leader gives the cause and this
  /// returns. If they do not stop soon, this rank gives it, and ends the whole job.
  void fail(const char* cause, int exit_code) const;

 private:
  // The build has these from ranks_mpi.cpp or from ranks_no_mpi.cpp, with `communicator` and
  // `all_reduce_max`.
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
