#pragma once

#include <functional>
#include <memory>

#include <tenure/api.hpp>
#include <tenure/memory/stream.hpp>

struct CUgraph_st;      // What a cudaGraph_t points to.
struct CUgraphExec_st;  // What a cudaGraphExec_t points to.

namespace tenure {

/// Work recorded once and launched many times: a CUDA graph, or a list of functions on the CPU.
///
/// A graph keeps alive every tracked buffer that it uses, and each launch is ordered with the other
/// work on those buffers. Dropping a graph whose launches are still running is safe.
class TENURE_API Graph {
 public:
  /// Calls `queue_work`, and records what it queues on `stream` instead of running it. Blocking
  /// calls throw meanwhile. If `queue_work` throws, the stream stays usable. Throws
  /// `InvalidArgument` for cudaStreamLegacy, and for a stream that is being captured already.
  [[nodiscard]] static Graph capture(const Stream& stream, const std::function<void()>& queue_work);

  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  /// Queues the recorded work on any stream of the device it was captured on. Does not block.
  /// Throws `InvalidArgument` if that stream is being captured, or this graph was moved from.
  void launch(const Stream& stream);

  /// The `cudaGraphExec_t`, and the `cudaGraph_t` that it was made from, which stay this graph's.
  /// Launches through them are not tracked. Null on the CPU, and after a move.
  [[nodiscard]] CUgraphExec_st* native() const noexcept;
  [[nodiscard]] CUgraph_st* native_definition() const noexcept;

 private:
  struct TENURE_HIDDEN State;
  explicit Graph(std::unique_ptr<State> state) noexcept;

  std::unique_ptr<State> state_;
};

}  // namespace tenure
