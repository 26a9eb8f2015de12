#include "borrowed_streams.hpp"

#include <array>
#include <map>
#include <tuple>
#include <utility>

namespace tenure::detail {
namespace {

struct ThreadStreams {
  /// cudaStreamPerThread, by GPU.
  std::map<int, StreamPtr> per_thread;
  /// Lets a thread borrow its streams again and again without the registry's lock.
  std::array<std::pair<ForeignStream, StreamPtr>, 16> recent;
};

ThreadStreams& thread_streams() {
  // Behind a plain pointer, because static owners come here after the thread's objects are gone.
  thread_local ThreadStreams* streams = nullptr;
  struct Cleaner {
    ~Cleaner() { delete std::exchange(streams, nullptr); }
  };
  if (streams == nullptr) {
    thread_local const Cleaner cleaner;
    streams = new ThreadStreams;
  }
  return *streams;
}

StreamPtr make_borrowed_state(const ForeignStream& stream) {
  using enum StreamState::Kind;
  return std::make_shared<StreamState>(stream.device,
                                       backend_of(stream.device).borrow_stream(stream),
                                       stream.is_per_thread ? borrowed_per_thread : borrowed);
}

StreamPtr registered_state(const ForeignStream& stream) {
  // Several streams can join one capture, so the handle is part of the key.
  using Key = std::tuple<int, CUstream_st*, std::uint64_t, bool>;
  struct Registry {
    std::mutex mutex;
    std::map<Key, std::weak_ptr<StreamState>> states;
    std::size_t size_after_sweep = 0;
  };
  static auto* const registry = new Registry;  // Never destroyed: static owners use it during exit.

  const std::scoped_lock lock(registry->mutex);
  if (registry->states.size() > 2 * registry->size_after_sweep) {
    std::erase_if(registry->states, [](const auto& entry) { return entry.second.expired(); });
    registry->size_after_sweep = registry->states.size();
  }
  auto& known =
      registry->states[{stream.device.index(), stream.native, stream.number, stream.is_captured}];
  StreamPtr state = known.lock();
  if (!state) known = state = make_borrowed_state(stream);
  return state;
}

}  // namespace

StreamPtr borrow_stream(const ForeignStream& stream) {
  if (stream.is_per_thread) return this_threads_stream(stream.device, stream.native);
  auto& recent = thread_streams().recent;
  auto& [known, state] = recent[stream.number % recent.size()];
  if (!state || known != stream) {
    state = registered_state(stream);
    known = stream;
  }
  return state;
}

const StreamPtr& this_threads_stream(Device device, CUstream_st* native) {
  StreamPtr& state = thread_streams().per_thread[device.index()];
  if (!state) state = make_borrowed_state(backend_of(device).identify_stream(device, native));
  return state;
}

}  // namespace tenure::detail
