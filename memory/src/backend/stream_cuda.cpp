// CUDA streams, events and graphs, as the back end's queues, events and recordings.
#include "stream_cuda.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <gsl/util>

#include "cuda_call.hpp"
#include "memory/src/fail.hpp"
#include "restrictions.hpp"

namespace tenure::detail {
namespace {

/// Of cudaMemcpy2D.
constexpr std::size_t kMaxPitch = std::numeric_limits<int>::max();

using HostFunction = std::function<void()>;
using HostFunctions = std::vector<std::unique_ptr<HostFunction>>;

void CUDART_CB call_kept(void* function) {
  const HostFunctionScope scope;
  (*static_cast<HostFunction*>(function))();
}

void CUDART_CB call_once(void* function) {
  const HostFunctionScope scope;
  const std::unique_ptr<HostFunction> owned(static_cast<HostFunction*>(function));
  (*owned)();
}

void CUDART_CB drop_kept(void* object) {
  const HostFunctionScope scope;
  delete static_cast<std::shared_ptr<void>*>(object);
}

bool finished(cudaError_t status, const char* operation) {
  if (status == cudaErrorNotReady) return false;
  check_cuda(status, operation);
  return true;
}

class CudaEvent final : public BackendEvent {
 public:
  CudaEvent(Device device, bool timed) : device_(device) {
    const unsigned flags = timed ? cudaEventDefault : cudaEventDisableTiming;
    check_cuda(cudaEventCreateWithFlags(&event_, flags), "create an event");
  }

  ~CudaEvent() override {
    if (!cuda_is_unloading()) ignore_cuda(cudaEventDestroy(event_));
  }

  [[nodiscard]] cudaEvent_t native() const noexcept { return event_; }

  [[nodiscard]] bool ready() const override {
    const CurrentDevice current(device_);
    return finished(cudaEventQuery(event_), "query an event");
  }

  void wait() const override {
    const CurrentDevice current(device_);
    check_cuda(cudaEventSynchronize(event_), "wait for queued work");
  }

  [[nodiscard]] double milliseconds_since(const BackendEvent& start) const override {
    float elapsed = 0;
    check_cuda(cudaEventElapsedTime(&elapsed, static_cast<const CudaEvent&>(start).event_, event_),
               "Event::milliseconds_since");
    return elapsed;
  }

 private:
  Device device_;
  cudaEvent_t event_ = nullptr;
};

/// An executable graph, with the host functions that its nodes point to.
class Executable {
 public:
  Executable(Device device, cudaGraph_t graph, HostFunctions functions)
      : device_(device), functions_(std::move(functions)) {
    check_cuda(cudaGraphInstantiate(&graph_, graph, 0), "Graph::capture");
  }
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // CUDA itself keeps a running graph alive, but not our functions.
  ~Executable() {
    if (last_launch_) ignoring_errors([this] { last_launch_->wait(); });
    if (!cuda_is_unloading()) ignore_cuda(cudaGraphExecDestroy(graph_));
  }

  [[nodiscard]] bool is_ready() const { return !last_launch_ || last_launch_->ready(); }

  void launch(BackendStream& queue) {
    const CurrentDevice current(device_);
    check_cuda(cudaGraphLaunch(graph_, queue.native()), "Graph::launch");
    if (!functions_.empty()) last_launch_ = queue.record(false);
  }

 private:
  Device device_;
  HostFunctions functions_;
  cudaGraphExec_t graph_ = nullptr;
  EventPtr last_launch_;
};

class CudaGraph final : public BackendGraph {
 public:
  explicit CudaGraph(std::shared_ptr<Executable> executable) : executable_(std::move(executable)) {}

  void replay(BackendStream& queue) override { executable_->launch(queue); }

 private:
  std::shared_ptr<Executable> executable_;
};

class CudaStream final : public BackendStream {
 public:
  explicit CudaStream(Device device) : device_(device) {
    const CurrentDevice current(device_);
    check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "Stream");
  }

  CudaStream(Device device, cudaStream_t borrowed)
      : device_(device), stream_(borrowed), is_borrowed_(true) {}

  ~CudaStream() override {
    if (is_borrowed_ || cuda_is_unloading()) return;
    ignoring_errors([this] { CudaStream::synchronize(); });
    ignore_cuda(cudaStreamDestroy(stream_));
  }

  [[nodiscard]] CUstream_st* native() const noexcept override { return stream_; }

  void call(HostFunction function) override {
    auto owned = std::make_unique<HostFunction>(std::move(function));
    const CurrentDevice current(device_);
    const std::scoped_lock lock(mutex_);
    if (captured_functions_) {
      HostFunction* kept = captured_functions_->emplace_back(std::move(owned)).get();
      check_cuda(cudaLaunchHostFunc(stream_, call_kept, kept), "Stream::enqueue");
    } else if (captured_by_owner()) {
      const std::shared_ptr<HostFunction> kept = std::move(owned);
      keep_for_owners_graph(kept);
      check_cuda(cudaLaunchHostFunc(stream_, call_kept, kept.get()), "Stream::enqueue");
    } else {
      check_cuda(cudaLaunchHostFunc(stream_, call_once, owned.get()), "Stream::enqueue");
      std::ignore = owned.release();  // Now call_once's to delete.
    }
  }

  void copy(const Transfer& transfer) override {
    const CurrentDevice current(device_);
    const auto& [to, from, bytes, rows, to_pitch, from_pitch, to_device, from_device] = transfer;
    // Between GPUs, only the peer call reaches mapped memory.
    const bool peers = to_device.is_cuda() && from_device.is_cuda() && to_device != from_device;
    if (rows > 1 && !peers && std::max(to_pitch, from_pitch) <= kMaxPitch) {
      check_cuda(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, bytes, rows, cudaMemcpyDefault,
                                   stream_),
                 "copy");
      return;
    }
    for (std::size_t row = 0; row < rows; ++row) {
      std::byte* target = to + (row * to_pitch);
      const std::byte* source = from + (row * from_pitch);
      check_cuda(peers ? cudaMemcpyPeerAsync(target, to_device.index(), source, from_device.index(),
                                             bytes, stream_)
                       : cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream_),
                 "copy");
    }
  }

  void fill(std::span<std::byte> to, std::span<const std::byte> element) override {
    const CurrentDevice current(device_);
    fill_on_cuda(to, element, stream_);
  }

  [[nodiscard]] EventPtr record(bool timed) override {
    const CurrentDevice current(device_);
    auto event = make_deferring<CudaEvent>(device_, timed);
    check_cuda(cudaEventRecord(event->native(), stream_), "record an event");
    return event;
  }

  void wait(const EventPtr& event) override {
    const CurrentDevice current(device_);
    check_cuda(cudaStreamWaitEvent(stream_, static_cast<const CudaEvent&>(*event).native(), 0),
               "order two streams");
  }

  [[nodiscard]] bool idle() override {
    const CurrentDevice current(device_);
    return finished(cudaStreamQuery(stream_), "query a stream");
  }

  void synchronize() override {
    const CurrentDevice current(device_);
    check_cuda(cudaStreamSynchronize(stream_), "wait for a stream");
  }

  [[nodiscard]] bool can_capture() const noexcept override { return stream_ != cudaStreamLegacy; }

  // Relaxed, so that the pool may grow during a capture. Tenure refuses waits there by itself.
  void begin_capture() override {
    const CurrentDevice current(device_);
    const std::scoped_lock lock(mutex_);
    check_cuda(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "Graph::capture");
    captured_functions_.emplace();
  }

  std::unique_ptr<BackendGraph> end_capture() override {
    const CurrentDevice current(device_);
    const std::scoped_lock lock(mutex_);
    HostFunctions functions = std::exchange(captured_functions_, std::nullopt).value();
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamEndCapture(stream_, &graph), "Graph::capture");
    const auto destroy = gsl::finally([graph] { ignore_cuda(cudaGraphDestroy(graph)); });
    return std::make_unique<CudaGraph>(
        make_deferring<Executable>(device_, graph, std::move(functions)));
  }

  [[nodiscard]] bool captured_by_owner() override {
    if (!is_borrowed_) return false;
    const CurrentDevice current(device_);
    cudaStreamCaptureStatus status{};
    check_cuda(cudaStreamIsCapturing(stream_, &status), "use a borrowed stream");
    return status != cudaStreamCaptureStatusNone;
  }

  void keep_for_owners_graph(const std::shared_ptr<void>& object) override {
    constexpr const char* kOperation = "use a captured stream";
    const CurrentDevice current(device_);
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamGetCaptureInfo(stream_, &status, nullptr, &graph), kOperation);
    if (status != cudaStreamCaptureStatusActive) {
      throw_cuda_error(cudaErrorStreamCaptureInvalidated, kOperation);
    }
    auto kept = std::make_unique<std::shared_ptr<void>>(object);
    cudaUserObject_t holder = nullptr;
    check_cuda(
        cudaUserObjectCreate(&holder, kept.get(), drop_kept, 1, cudaUserObjectNoDestructorSync),
        kOperation);
    std::ignore = kept.release();  // Now drop_kept's to delete.
    const auto let_go = gsl::finally([holder] { ignore_cuda(cudaUserObjectRelease(holder)); });
    check_cuda(cudaGraphRetainUserObject(graph, holder), kOperation);
  }

 private:
  Device device_;
  cudaStream_t stream_ = nullptr;
  bool is_borrowed_ = false;
  std::mutex mutex_;
  std::optional<HostFunctions> captured_functions_;
};

}  // namespace

std::unique_ptr<BackendStream> make_cuda_stream(Device device) {
  return std::make_unique<CudaStream>(device);
}

ForeignStream borrow_cuda_stream(Device device, cudaStream_t stream) {
  constexpr const char* kOperation = "Stream::borrow";
  const CurrentDevice current(device);
  cudaStreamCaptureStatus status{};
  unsigned long long number = 0;
  check_cuda(cudaStreamGetCaptureInfo(stream, &status, &number), kOperation);
  const bool captured = status != cudaStreamCaptureStatusNone;
  if (!captured) {  // These two would spoil a capture.
    check_cuda(cudaStreamGetId(stream, &number), kOperation);
    int index = 0;
    check_cuda(cudaStreamGetDevice(stream, &index), kOperation);
    if (index != device.index())
      fail(kOperation, "the stream is on cuda:", index, ", not ", device);
  }
  return {{captured, number},
          stream == cudaStreamPerThread,
          std::make_unique<CudaStream>(device, stream)};
}

}  // namespace tenure::detail
