#include <map>
#include <mutex>
#include <utility>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/cuda_driver.hpp>
#include <tenure/internal/early_launch.hpp>

#include "compiled_kernel.hpp"
#include "disk_cache.hpp"

namespace tenure::detail {
namespace {

constexpr const char* kLoad = "load a compiled kernel";

/// A library's kernels, unlike a module's, serve every context.
struct LibraryCalls {
  TENURE_DRIVER_FUNCTION(load, cuLibraryLoadData);
  TENURE_DRIVER_FUNCTION(unload, cuLibraryUnload);
  TENURE_DRIVER_FUNCTION(find, cuLibraryGetKernel);
  TENURE_DRIVER_FUNCTION(function_of, cuKernelGetFunction);
  TENURE_DRIVER_FUNCTION(set_attribute, cuKernelSetAttribute);
  TENURE_DRIVER_FUNCTION(current_context, cuCtxGetCurrent);
  // The runtime of CUDA 12.4 cannot launch such a kernel.
  TENURE_DRIVER_FUNCTION(launch, cuLaunchKernelEx);
};

const LibraryCalls& library_calls() {
  static const LibraryCalls calls;
  return calls;
}

/// A new thread has none, and the driver, unlike the runtime, does not give it one.
void require_context(Device gpu) {
  CUcontext context = nullptr;
  check_driver(library_calls().current_context(&context), "select a device");
  if (context == nullptr) check_cuda(cudaSetDevice(gpu.index()), "select a device");
}

/// Loads it into the current context at once, so that a refusal shows here.
CUresult load_image(const std::string& image, const char* name, CUkernel& kernel) {
  const LibraryCalls& calls = library_calls();
  CUlibrary library = nullptr;
  CUresult status = calls.load(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (status != CUDA_SUCCESS) return status;
  CUkernel found = nullptr;
  CUfunction function = nullptr;
  status = calls.find(&found, library, name);
  if (status == CUDA_SUCCESS) status = calls.function_of(&function, found);
  if (status == CUDA_SUCCESS) {
    kernel = found;
  } else {
    calls.unload(library);
  }
  return status;
}

KernelCode code_for(const KernelSource& source) {
  const DiskCache cache = DiskCache::of_user();
  const std::string key = identity_of(source);
  if (auto code = cache.find(key)) return *std::move(code);
  KernelCode code = compile(source);
  cache.store(key, code);
  return code;
}

/// A thread that wants a kernel which another is compiling waits for just that one.
struct KernelSlot {
  std::mutex mutex;
  CUkernel kernel = nullptr;
};

KernelSlot& slot_for(const KernelSource& source) {
  static std::mutex mutex;
  static auto* const slots = new std::map<std::pair<int, std::string>, KernelSlot>;
  const std::scoped_lock lock(mutex);
  return (*slots)[{source.capability, source.text}];
}

}  // namespace

CompiledKernel load_kernel(const KernelSource& source, const char* name, Device gpu,
                           int shared_bytes) {
  KernelSlot& slot = slot_for(source);
  const std::scoped_lock lock(slot.mutex);
  const CurrentDevice current(gpu);
  require_context(gpu);
  if (slot.kernel == nullptr) {
    const KernelCode code = code_for(source);
    if (load_image(code.cubin, name, slot.kernel) != CUDA_SUCCESS)
      check_driver(load_image(code.ptx, name, slot.kernel), kLoad);
  }
  check_driver(library_calls().set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                             shared_bytes, slot.kernel, gpu.index()),
               kLoad);
  return {slot.kernel, shared_bytes};
}

void CompiledKernel::launch(int blocks, int threads, void* argument, const Stream& stream) const {
  const DeviceScope current(stream.device());
  require_context(stream.device());
  CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                          .value = {.programmaticStreamSerializationAllowed = 1}};
  const CUlaunchConfig config{static_cast<unsigned>(blocks),
                              1,
                              1,
                              static_cast<unsigned>(threads),
                              1,
                              1,
                              static_cast<unsigned>(shared_bytes),
                              stream.native(),
                              &early,
                              may_launch_early(stream) ? 1U : 0U};
  check_driver(library_calls().launch(&config, static_cast<CUfunction>(handle), &argument, nullptr),
               "launch a kernel");
}

}  // namespace tenure::detail
