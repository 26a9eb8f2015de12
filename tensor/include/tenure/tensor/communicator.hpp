// How several processes, or threads, work on one model together.
#pragma once

#include <tenure/api.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure {

/// One rank's end of a group. `tenure::distributed` makes these from MPI and NCCL, and you may
/// derive your own.
class TENURE_API Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  /// From 0 to below `size()`.
  [[nodiscard]] virtual int rank() const = 0;
  /// The number of ranks.
  [[nodiscard]] virtual int size() const = 0;

  /// Replaces each number of a contiguous view by its sum over all ranks, in the stream's order.
  /// Every rank must get the same bits. It may block, and a session never puts it in a graph.
  virtual void sum(const TensorView<float>& values, const Stream& stream) = 0;
  virtual void sum(const TensorView<double>& values, const Stream& stream) = 0;

  // These two are for a communicator whose sums are queued, and so may fail after `sum` returns.

  /// Throws if one has failed. A session calls it before it gives out weights or results.
  virtual void throw_if_failed() const {}
  /// Makes sure that none keeps its stream waiting for ever. A session calls it as an exception
  /// destroys the session, since the other ranks may then never make the same calls.
  virtual void abandon_queued_sums() noexcept {}
};

}  // namespace tenure
