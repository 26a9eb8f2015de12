// Makes the GPU pass for a lesser one, by standing in front of CUDA through the linker's --wrap.
// With TENURE_TEST_CARD set to t4, a100 or rtx3090, the library is told of that card's capability,
// multiprocessors and shared memory, and is refused what the card would refuse.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <string_view>

#include <cuda_runtime_api.h>

namespace tenure::testing {
namespace {

struct Card {
  std::string_view name;
  int capability;
  int multiprocessors;
  int shared_bytes_per_block;
  int shared_bytes_per_multiprocessor;
};

constexpr std::array kCards{Card{"t4", 75, 40, 64 << 10, 64 << 10},
                            Card{"a100", 80, 108, 163 << 10, 164 << 10},
                            Card{"rtx3090", 86, 82, 99 << 10, 100 << 10}};

const Card* assumed_card() {
  const char* name = std::getenv("TENURE_TEST_CARD");
  if (name == nullptr) return nullptr;
  const auto* card = std::ranges::find(kCards, name, &Card::name);
  if (card == kCards.end()) throw std::invalid_argument("TENURE_TEST_CARD names no known card");
  return card;
}

int attribute_on(const Card& card, cudaDeviceAttr which, int real) {
  if (which == cudaDevAttrComputeCapabilityMajor) return card.capability / 10;
  if (which == cudaDevAttrComputeCapabilityMinor) return card.capability % 10;
  if (which == cudaDevAttrMultiProcessorCount) return std::min(card.multiprocessors, real);
  if (which == cudaDevAttrMaxSharedMemoryPerBlockOptin) return card.shared_bytes_per_block;
  if (which == cudaDevAttrMaxSharedMemoryPerMultiprocessor) {
    return card.shared_bytes_per_multiprocessor;
  }
  return which == cudaDevAttrClusterLaunch ? 0 : real;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage,readability-identifier-naming)
extern "C" {

decltype(cudaDeviceGetAttribute) __real_cudaDeviceGetAttribute;
decltype(cudaFuncSetAttribute) __real_cudaFuncSetAttribute;
decltype(cudaLaunchKernelExC) __real_cudaLaunchKernelExC;

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int gpu) {
  const cudaError_t status = __real_cudaDeviceGetAttribute(value, which, gpu);
  if (const Card* card = assumed_card()) *value = attribute_on(*card, which, *value);
  return status;
}

cudaError_t __wrap_cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute which, int value) {
  const Card* card = assumed_card();
  cudaFuncAttributes compiled{};
  if (card != nullptr && which == cudaFuncAttributeMaxDynamicSharedMemorySize &&
      cudaFuncGetAttributes(&compiled, kernel) == cudaSuccess &&
      value + static_cast<int>(compiled.sharedSizeBytes) > card->shared_bytes_per_block) {
    return cudaErrorInvalidValue;
  }
  return __real_cudaFuncSetAttribute(kernel, which, value);
}

cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                       void** arguments) {
  const Card* card = assumed_card();
  for (const cudaLaunchAttribute& asked : std::span(config->attrs, config->numAttrs)) {
    if (asked.id == cudaLaunchAttributeClusterDimension && card != nullptr) {
      return cudaErrorInvalidClusterSize;
    }
  }
  return __real_cudaLaunchKernelExC(config, kernel, arguments);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage,readability-identifier-naming)

}  // namespace tenure::testing
