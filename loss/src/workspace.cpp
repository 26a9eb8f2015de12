#include <tenure/loss/workspace.hpp>

#include "memory/src/fail.hpp"

namespace tenure {

LossWorkspace::LossWorkspace(const MemoryPool& pool, const Stream& stream)
    : partials_(pool, 1, stream), labels_(pool, stream, "label") {
  partials_.bytes().fill_async(std::byte{0}, stream);
}

float Loss::read() {
  if (values_.size() != 1) {
    detail::fail("Loss::read", "this loss has the shape ", values_.shape(), "; use read_to_vec");
  }
  return read_to_vec().front();
}

std::vector<float> Loss::read_to_vec() {
  labels_.check();
  return values_.read_to_vec();
}

}  // namespace tenure
