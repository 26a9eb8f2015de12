#pragma once

#include <exception>
#include <functional>

#include <tenure/internal/api.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

/// Makes the stream's next `synchronize` throw, as a host function's exception does. Any thread may
/// call it, and it does not keep the stream open.
using FailureReporter = std::function<void(const std::exception_ptr&)>;

[[nodiscard]] TENURE_INTERNAL_API FailureReporter failure_reporter_of(const Stream& stream);

}  // namespace tenure::detail
