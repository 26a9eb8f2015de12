#pragma once

#include <stdexcept>
#include <string>

namespace tenure {

/// The base of every exception that Tenure throws. Messages read "operation: cause".
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller asked for something impossible. Nothing was changed.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// An allocation failed. The device stays usable.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A debug pool found a write outside a block, or to one that had been dropped.
class MemoryCorruption : public Error {
 public:
  using Error::Error;
};

/// CUDA or cuBLASLt reported a failure.
class DeviceError : public Error {
 public:
  DeviceError(const std::string& message, int status) : Error(message), status_(status) {}

  /// The `cudaError_t` or `cublasStatus_t` that the message names.
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

}  // namespace tenure
