#include "borrowed_streams.hpp"

#include <map>
#include <tuple>
#include <utility>

namespace tenure::detail {

StreamPtr borrow_stream(Device device, CUstream_st* native) {
  ForeignStream foreign = backend_of(device).borrow_stream(device, native);
  if (foreign.per_thread) return this_threads_stream(device, native);

  // Several streams can join one capture, so the handle is part of the key.
  using Key = std::tuple<int, CUstream_st*, decltype(ForeignStream::identity)>;
  struct Known {
    std::mutex mutex;
    std::map<Key, std::weak_ptr<StreamState>> streams;
  };
  static auto* const known = new Known;  // Never destroyed: static owners use it during exit.

  const Key key{device.index(), native, foreign.identity};
  const std::scoped_lock lock(known->mutex);
  if (const auto entry = known->streams.find(key); entry != known->streams.end()) {
    if (StreamPtr stream = entry->second.lock()) return stream;
  }
  std::erase_if(known->streams, [](const auto& entry) { return entry.second.expired(); });
  auto stream = std::make_shared<StreamState>(device, std::move(foreign));
  known->streams[key] = stream;
  return stream;
}

const StreamPtr& this_threads_stream(Device device, CUstream_st* native) {
  // Behind a plain pointer, because static owners come here after the thread's objects are gone.
  using Streams = std::map<int, StreamPtr>;
  thread_local Streams* streams = nullptr;
  struct Cleaner {
    ~Cleaner() { delete std::exchange(streams, nullptr); }
  };
  if (streams == nullptr) {
    thread_local const Cleaner cleaner;
    streams = new Streams;
  }
  StreamPtr& stream = (*streams)[device.index()];
  if (!stream) {
    stream =
        std::make_shared<StreamState>(device, backend_of(device).borrow_stream(device, native));
  }
  return stream;
}

}  // namespace tenure::detail
