#pragma once

#include <tenure/memory/stream.hpp>

#include "tensor/src/launch.hpp"

namespace tenure::detail {

/// Sends a checked job to its back end. The caller holds the leases.
template <class Job>
void queue(const Job& job, const Stream& stream) {
  if constexpr (kHasCuda) {
    if (stream.device().is_cuda()) return run_on_cuda(job, stream);
  }
  stream.enqueue([job] { run_on_cpu(job); });
}

}  // namespace tenure::detail
