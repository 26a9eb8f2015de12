// Compiles CUDA at run time. NVRTC is loaded when first needed, and needs no GPU.
#pragma once

#include <optional>
#include <string>

namespace tenure::detail {

struct KernelSource {
  /// It may include the `embedded_headers`.
  std::string text;
  /// Such as 86, for sm_86.
  int capability;
};

struct KernelCode {
  std::string cubin;
  /// For a driver that cannot load the cubin.
  std::string ptx;

  friend bool operator==(const KernelCode&, const KernelCode&) = default;
};

/// Why NVRTC cannot compile for such a GPU, if it cannot.
[[nodiscard]] std::optional<std::string> why_no_compiler(int capability);

/// All that the code depends on: the source, its headers, the options and NVRTC's version.
[[nodiscard]] std::string identity_of(const KernelSource& source);

/// Throws `Error` with the compiler's messages. Threads may compile at the same time.
[[nodiscard]] KernelCode compile(const KernelSource& source);

}  // namespace tenure::detail
