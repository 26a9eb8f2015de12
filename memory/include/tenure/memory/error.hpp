#pragma once

#include <stdexcept>
#include <string>

#include <tenure/api.hpp>

namespace tenure {

/// The base of Tenure's own exceptions. Messages read "operation: cause".
class TENURE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller asked for something impossible. Nothing was changed, unless this reports a bad index
/// or label that queued work has found.
class TENURE_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// An allocation of device or pinned memory failed. The device stays usable.
class TENURE_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A debug pool found a write outside a block, or to one that had been dropped.
class TENURE_API MemoryCorruption : public Error {
 public:
  using Error::Error;
};

/// CUDA or cuBLASLt reported a failure.
class TENURE_API DeviceError : public Error {
 public:
  DeviceError(const std::string& message, int status) : Error(message), status_(status) {}

  /// The `cudaError_t` or `cublasStatus_t` that the message names.
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

}  // namespace tenure
