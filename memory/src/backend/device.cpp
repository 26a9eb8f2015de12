#include <ostream>

#include <tenure/internal/fail.hpp>
#include <tenure/memory/device.hpp>

#include "backend.hpp"

namespace tenure {

Device Device::cuda(int index) {
  const detail::CudaSupport& support = detail::cuda_support();
  if (support.device_count == 0) {
    detail::fail("Device::cuda", "no GPU is available (", detail::why_no_cuda().message, ")");
  }
  if (index < 0 || index >= support.device_count) {
    detail::fail("Device::cuda", "there is no GPU ", index, "; this machine has ",
                 support.device_count);
  }
  return Device(index);
}

Device Device::best() {
  for (int index = 0; index < detail::cuda_support().device_count; ++index) {
    if (!Device(index).why_no_kernels()) return Device(index);
  }
  return cpu();
}

std::optional<NoGpu> Device::why_no_gpu() {
  if (detail::cuda_support().device_count == 0) return detail::why_no_cuda();
  return best().is_cuda() ? std::nullopt : Device(0).why_no_kernels();
}

std::vector<Device> Device::all() {
  std::vector<Device> devices{cpu()};
  for (int index = 0; index < detail::cuda_support().device_count; ++index) {
    devices.push_back(cuda(index));
  }
  return devices;
}

std::string Device::id() const { return is_cuda_ ? "cuda:" + std::to_string(index_) : "cpu"; }

std::string Device::name() const { return detail::backend_of(*this).name(*this); }

std::optional<NoGpu> Device::why_no_kernels() const {
  return detail::backend_of(*this).why_no_kernels(*this);
}

std::size_t Device::free_memory() const { return detail::backend_of(*this).free_memory(*this); }

void Device::make_current() const { detail::backend_of(*this).make_current(*this); }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.id(); }

}  // namespace tenure
