// The CUDA back end's streams, events and graphs.
#include "stream_cuda.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <gsl/util>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>

#include "driver_cuda.hpp"
#include "managed_cuda.hpp"
#include "stream_cpu.hpp"

namespace tenure::detail {
namespace {

/// The largest pitch that cudaMemcpy2D takes.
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

/// Whether the handle means another stream on each GPU.
bool is_default_stream(cudaStream_t stream) {
  return stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

/// Through the driver, which answers in under half of the runtime's time.
bool is_captured(Device device, cudaStream_t stream) {
  if (stream == cudaStreamLegacy) return false;
  CUstreamCaptureStatus status{};
  if (!is_default_stream(stream) && driver().is_capturing(stream, &status) == CUDA_SUCCESS) {
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }
  const DeviceScope scope(device);
  cudaStreamCaptureStatus runtime_status{};
  check_cuda(cudaStreamIsCapturing(stream, &runtime_status), "use a borrowed stream");
  return runtime_status != cudaStreamCaptureStatusNone;
}

std::uint64_t capture_id_of(Device device, cudaStream_t stream) {
  const DeviceScope scope(device);
  cudaStreamCaptureStatus status{};
  unsigned long long id = 0;
  check_cuda(cudaStreamGetCaptureInfo(stream, &status, &id), "use a captured stream");
  return id;
}

/// This spoils a capture of the stream.
std::uint64_t stream_id_of(Device device, cudaStream_t stream) {
  unsigned long long id = 0;
  if (!is_default_stream(stream) && driver().stream_id(stream, &id) == CUDA_SUCCESS) return id;
  const DeviceScope scope(device);
  check_cuda(cudaStreamGetId(stream, &id), "Stream::borrow");
  return id;
}

/// As cudaStreamGetDevice, which came with CUDA 12.8. This spoils a capture of the stream.
int gpu_of(cudaStream_t stream, const char* operation) {
  CUcontext context = nullptr;
  check_driver(driver().stream_context(stream, &context), operation);
  check_driver(driver().push_context(context), operation);
  CUdevice gpu = 0;
  const CUresult status = driver().current_device(&gpu);
  driver().pop_context(&context);
  check_driver(status, operation);
  return gpu;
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

  [[nodiscard]] cudaEvent_t native() const noexcept override { return event_; }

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

struct GraphDeleter {
  void operator()(cudaGraph_t graph) const noexcept {
    if (!cuda_is_unloading()) ignore_cuda(cudaGraphDestroy(graph));
  }
};
using GraphDefinition = std::unique_ptr<CUgraph_st, GraphDeleter>;

/// An executable graph, with the host functions that its nodes point to.
class Executable {
 public:
  Executable(Device device, GraphDefinition definition, HostFunctions functions)
      : device_(device), functions_(std::move(functions)), definition_(std::move(definition)) {
    check_cuda(cudaGraphInstantiate(&graph_, definition_.get(), 0), "Graph::capture");
  }
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // CUDA itself keeps a running graph alive, but not our functions.
  ~Executable() {
    if (last_launch_) ignoring_errors([this] { last_launch_->wait(); });
    if (!cuda_is_unloading()) ignore_cuda(cudaGraphExecDestroy(graph_));
  }

  [[nodiscard]] bool is_ready() const { return !last_launch_ || last_launch_->ready(); }

  [[nodiscard]] cudaGraphExec_t native() const noexcept { return graph_; }
  [[nodiscard]] cudaGraph_t definition() const noexcept { return definition_.get(); }

  void launch(BackendStream& stream) {
    const CurrentDevice current(device_);
    check_cuda(cudaGraphLaunch(graph_, stream.native()), "Graph::launch");
    if (!functions_.empty()) last_launch_ = stream.record(false);
  }

 private:
  Device device_;
  HostFunctions functions_;
  GraphDefinition definition_;
  cudaGraphExec_t graph_ = nullptr;
  EventPtr last_launch_;
};

class CudaGraph final : public BackendGraph {
 public:
  explicit CudaGraph(std::shared_ptr<Executable> executable) : executable_(std::move(executable)) {}

  [[nodiscard]] CUgraphExec_st* native() const noexcept override { return executable_->native(); }
  [[nodiscard]] CUgraph_st* native_definition() const noexcept override {
    return executable_->definition();
  }
  void launch(BackendStream& stream) override { executable_->launch(stream); }

 private:
  std::shared_ptr<Executable> executable_;
};

class CudaStream final : public BackendStream {
 public:
  CudaStream(Device device, int priority) : device_(device) {
    const CurrentDevice current(device_);
    check_cuda(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, priority), "Stream");
  }

  explicit CudaStream(const ForeignStream& borrowed)
      : device_(borrowed.device), stream_(borrowed.native), is_borrowed_(true) {}

  ~CudaStream() override {
    if (is_borrowed_ || cuda_is_unloading()) return;
    ignoring_errors([this] { CudaStream::synchronize(); });
    ignore_cuda(cudaStreamDestroy(stream_));
  }

  [[nodiscard]] CUstream_st* native() const noexcept override { return stream_; }

  [[nodiscard]] int priority() const override {
    const CurrentDevice current(device_);
    int value = 0;
    check_cuda(cudaStreamGetPriority(stream_, &value), "Stream::priority");
    return value;
  }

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

  void fill(std::span<std::byte> to, MemoryKind kind, std::span<const std::byte> element) override {
    const CurrentDevice current(device_);
    // The driver's calls need a context, which a new thread lacks.
    CUcontext context = nullptr;
    check_driver(driver().current_context(&context), "fill");
    if (context == nullptr) check_cuda(cudaSetDevice(device_.index()), "fill");
    if (try_memset(to, element, stream_)) return;
    // Within host memory, cudaMemcpyAsync would block the caller.
    kind == MemoryKind::pinned ? call(host_fill(to, element))
                               : fill_by_doubling(to, element, stream_);
  }

  void prefetch(std::span<std::byte> memory, bool to_host) override {
    prefetch_managed(device_, memory, to_host, stream_);
  }

  [[nodiscard]] EventPtr record(bool timed) override {
    const CurrentDevice current(device_);
    return recorded(make_deferring<CudaEvent>(device_, timed));
  }

  [[nodiscard]] EventPtr record_again(EventPtr spare) override {
    if (spare.use_count() != 1) return record(false);
    const DeviceScope scope(device_);
    return recorded(std::move(spare));
  }

  void wait(const EventPtr& event) override {
    const DeviceScope scope(device_);
    check_cuda(cudaStreamWaitEvent(stream_, event->native(), 0), "order two streams");
  }

  [[nodiscard]] bool idle() override {
    const CurrentDevice current(device_);
    return finished(cudaStreamQuery(stream_), "query a stream");
  }

  void synchronize() override {
    const CurrentDevice current(device_);
    check_cuda(cudaStreamSynchronize(stream_), "wait for a stream");
  }

  void synchronize_without_handle() override { backend_of(device_).wait_for_device(device_); }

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
    return std::make_unique<CudaGraph>(
        make_deferring<Executable>(device_, GraphDefinition(graph), std::move(functions)));
  }

  [[nodiscard]] bool captured_by_owner() override {
    return is_borrowed_ && is_captured(device_, stream_);
  }
  [[nodiscard]] std::uint64_t owners_capture_id() override {
    return capture_id_of(device_, stream_);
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
  [[nodiscard]] EventPtr recorded(EventPtr event) const {
    check_cuda(cudaEventRecord(event->native(), stream_), "record an event");
    return event;
  }

  Device device_;
  cudaStream_t stream_ = nullptr;
  bool is_borrowed_ = false;
  std::mutex mutex_;
  std::optional<HostFunctions> captured_functions_;
};

}  // namespace

std::unique_ptr<BackendStream> make_cuda_stream(Device device, int priority) {
  return std::make_unique<CudaStream>(device, priority);
}

ForeignStream identify_cuda_stream(Device device, cudaStream_t stream) {
  const bool captured = is_captured(device, stream);
  return {device, stream, captured ? capture_id_of(device, stream) : stream_id_of(device, stream),
          captured, stream == cudaStreamPerThread};
}

std::unique_ptr<BackendStream> borrow_cuda_stream(const ForeignStream& stream) {
  constexpr const char* kOperation = "Stream::borrow";
  if (!stream.is_captured && !is_default_stream(stream.native)) {
    const CurrentDevice current(stream.device);
    const int index = gpu_of(stream.native, kOperation);
    if (index != stream.device.index())
      fail(kOperation, "the stream is on cuda:", index, ", not ", stream.device);
  }
  return std::make_unique<CudaStream>(stream);
}

}  // namespace tenure::detail
