// What the program does about OpenBLAS's faults, and a library must not do to its host.
#pragma once

#include <atomic>

namespace trainer {

/// An OpenBLAS that is older than the processor does not know its model, and falls back to SSE3
/// kernels, at a third of the speed. This has it choose again, by the processor's features. It
/// briefly sets an environment variable, so call it before starting a thread.
void correct_blas_kernels() noexcept;

/// OpenMP calls exit if it cannot start a thread. While this exists, and the address space is
/// limited, such an exit says that memory ran out.
class ExitExplanation {
 public:
  ExitExplanation() noexcept;
  ExitExplanation(const ExitExplanation&) = delete;
  ExitExplanation& operator=(const ExitExplanation&) = delete;
  ~ExitExplanation() { is_due = false; }

 private:
  static inline std::atomic<bool> is_due = false;
};

}  // namespace trainer
