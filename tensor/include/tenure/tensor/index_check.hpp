#pragma once

#include <string>

#include <tenure/api.hpp>
#include <tenure/memory/owners.hpp>
#include <tenure/tensor/detail/bad_index.hpp>

namespace tenure {

/// The error flag that queued work sets for an out-of-range index. Kernels cannot throw, and a
/// device assert would leave the process's CUDA context unusable. Copies share the flag.
class TENURE_API IndexCheck {
 public:
  /// `noun` is what messages call an index, such as "label". The flag comes from `pool`.
  IndexCheck(const MemoryPool& pool, const Stream& stream, std::string noun = "index");

  /// Blocks until the work that uses the flag has finished. If it found a bad index, clears the
  /// flag and throws `InvalidArgument` naming one such index and its row.
  void check();

 private:
  friend struct detail::Inside;
  Slice<detail::BadIndex, MemoryKind::device>& state() noexcept { return flag_; }

  Slice<detail::BadIndex, MemoryKind::device> flag_;
  std::string noun_;
};

}  // namespace tenure
