#pragma once

#include <tenure/internal/kernel.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

/// Sends a checked job to its back end. The caller holds the leases.
template <class Job>
void queue(const Job& job, const Stream& stream) {
  dispatch(stream, [&](const auto& gpu) { run_on_cuda(job, gpu); }, [job] { run_on_cpu(job); });
}

}  // namespace tenure::detail
