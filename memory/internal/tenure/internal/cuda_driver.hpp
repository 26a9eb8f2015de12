// CUDA's driver API. Its functions are looked up at run time, because linking the driver would keep
// a program from starting on a machine without one.
#pragma once

#include <cuda.h>

#include <tenure/internal/api.hpp>

namespace tenure::detail {

TENURE_INTERNAL_API void* find_driver_function(const char* name);

/// Declares `member`, which points to the driver's function `name`.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define TENURE_DRIVER_FUNCTION(member, name) \
  decltype(&(name)) member = reinterpret_cast<decltype(&(name))>(find_driver_function(#name))
// NOLINTEND(bugprone-macro-parentheses)

TENURE_INTERNAL_API void check_driver(CUresult status, const char* operation);

}  // namespace tenure::detail
