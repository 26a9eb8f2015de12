// What the program does about OpenBLAS's faults, and a library must not do to its host.
#pragma once

namespace trainer {

/// An OpenBLAS that is older than the processor does not know its model, and falls back to SSE3
/// kernels, at a third of the speed. This has it choose again, by the processor's features. It
/// briefly sets an environment variable, so call it before starting a thread.
void correct_blas_kernels() noexcept;

}  // namespace trainer
