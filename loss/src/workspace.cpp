#include <tenure/internal/fail.hpp>
#include <tenure/loss/workspace.hpp>

#include "reduce/totals.hpp"

namespace tenure {

LossWorkspace::LossWorkspace(const MemoryPool& pool, const Stream& stream)
    : scratch_(pool, sizeof(detail::Scratch), stream), labels_(pool, stream, "label") {
  scratch_.fill_async(std::byte{0}, stream);
}

double Loss::read() {
  if (values_.size() != 1) {
    detail::fail("Loss::read", "this loss has the shape ", values_.shape(), "; use read_to_vec");
  }
  return read_to_vec().front();
}

std::vector<double> Loss::read_to_vec() {
  labels_.check();
  if (values_.dtype() == DType::float64) return view<double>().read_to_vec();
  const std::vector<float> values = view<float>().read_to_vec();
  return {values.begin(), values.end()};
}

}  // namespace tenure
