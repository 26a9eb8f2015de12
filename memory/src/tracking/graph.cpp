#include <tenure/internal/capture.hpp>
#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/memory/graph.hpp>

#include "stream_state.hpp"

namespace tenure {

struct TENURE_HIDDEN Graph::State {
  Device device;
  detail::Capture capture;
};

Graph::Graph(std::unique_ptr<State> state) noexcept : state_(std::move(state)) {}
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Graph Graph::capture(const Stream& stream, const std::function<void()>& queue_work) {
  detail::require_outside_host_function("Graph::capture");
  if (!detail::state_of(stream)->backend().can_capture()) {
    detail::fail("Graph::capture", "CUDA cannot capture the legacy stream");
  }
  auto state = std::make_unique<State>();
  state->device = stream.device();

  const detail::CaptureScope scope;
  detail::state_of(stream)->begin_capture();
  try {
    queue_work();
  } catch (...) {
    detail::ignoring_errors([&] { detail::state_of(stream)->end_capture(); });
    throw;
  }
  state->capture = detail::state_of(stream)->end_capture();
  return Graph(std::move(state));
}

void Graph::launch(const Stream& stream) {
  constexpr const char* kOperation = "Graph::launch";
  detail::require_outside_host_function(kOperation);
  if (!state_) detail::fail(kOperation, "the graph was moved from");
  if (stream.capturing()) detail::fail(kOperation, "not allowed while the stream is captured");
  if (stream.device() != state_->device) {
    detail::fail(kOperation, "the graph is for ", state_->device, " but the stream is on ",
                 stream.device());
  }

  detail::LeaseSet leases(kOperation, stream);
  for (const detail::MemoryUse& use : state_->capture.uses) leases.add(use);
  state_->capture.graph->launch(detail::state_of(stream)->backend());
}

CUgraphExec_st* Graph::native() const noexcept {
  return state_ ? state_->capture.graph->native() : nullptr;
}

CUgraph_st* Graph::native_definition() const noexcept {
  return state_ ? state_->capture.graph->native_definition() : nullptr;
}

bool detail::can_capture(const Stream& stream) { return state_of(stream)->backend().can_capture(); }

void detail::wait_untracked(const Stream& later, const Stream& earlier) {
  state_of(later)->backend().wait(state_of(earlier)->backend().record(false));
}

}  // namespace tenure
