// Compiles as it stands. With -DMISTAKE=n it has a wrong twin of one of its statements, and must
// not. The compiler must then print the comment of that `#if`.
#include <string>
#include <vector>

#include <tenure/memory/launch.hpp>

using namespace tenure;

// NOLINTNEXTLINE(misc-use-internal-linkage): nothing calls it.
void statements(Device device, const Stream& stream, std::vector<int>& host) {
  DevicePtr<int> ints(device, 1);
  DevicePtr<float> floats(device, 1);
  HostPinnedPtr<int> pinned(device, 1);
  const DevicePtr<int>& constant = ints;
  const PoolPtr<int> pooled;
  const auto writes = [](int* value) { *value = 1; };

#if MISTAKE == 1  // DevicePtr and HostPinnedPtr: std::move or clone()
  const DevicePtr<int> second = ints;
#elif MISTAKE == 2
  ints.memcpy_to(floats);
#elif MISTAKE == 3
  floats.memcpy(host);
#elif MISTAKE == 4
  ints.span()[0] = 1;
#elif MISTAKE == 5
  *ints = 1;
#elif MISTAKE == 6  // NeedsPinnedMemoryUseHostPinnedPtr
  ints.memcpy_to_async(host, stream);
#elif MISTAKE == 7  // NeedsPinnedMemoryUseHostPinnedPtr
  ints.memcpy_2d_to_async(std::span(host), {1, 1}, stream);
#elif MISTAKE == 8
  pinned.memcpy_to(constant);
#elif MISTAKE == 9
  *pinned.read_on(stream).data() = 1;
#elif MISTAKE == 10
  const DevicePtr<std::string> strings(device, 1);
#elif MISTAKE == 11
  const DevicePtr<int> from_pinned(PinnedPool(device), 1);
#elif MISTAKE == 12
  ints.use_on(stream);
#elif MISTAKE == 13  // PoolPtr: std::move or clone()
  const PoolPtr<int> second = pooled;
#elif MISTAKE == 14  // a read-only argument needs a parameter that points to const
  launch(stream, writes, constant);
#elif MISTAKE == 15  // elements are not of the type that its parameter points to
  launch(stream, writes, floats);
#elif MISTAKE == 16  // the number of arguments is not that of the parameters
  launch(stream, writes, ints, 1);
#elif MISTAKE == 17
  std::ignore = ints.as<float>();
#else
  launch(stream, writes, ints);
  std::ignore = ints.bytes().as<float>();
  const PoolPtr<int> third = pooled.clone();
  const DevicePtr<int> second = ints.clone();
  ints.bytes().memcpy_to(floats.bytes());
  ints.memcpy(host);
  pinned.span()[0] = 1;
  ints.memcpy_to_async(pinned, stream);
  ints.memcpy_2d_to_async(pinned, {1, 1}, stream);
  constant.memcpy_to(pinned);
  *pinned.use_on(stream).data() = 1;
  const DevicePtr<char> characters(device, 1);
  const HostPinnedPtr<int> from_pinned(PinnedPool(device), 1);
#endif
}
