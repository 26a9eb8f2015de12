#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <tenure/memory/owners.hpp>
#include <tenure/memory/pool.hpp>

namespace tenure::detail {

using Bytes = Slice<std::byte, MemoryKind::device>;

/// Memory for programs that run one after another, and need nothing that an earlier run left. The
/// program for the most rows allocates it, and the others borrow it.
struct SharedBuffers {
  std::int64_t rows = 0;
  /// The smallest first.
  std::vector<Bytes> by_size;
  /// A cuBLASLt workspace for each stream.
  std::array<Bytes, 2> scratch;
};

/// Where one program gets its memory.
class ProgramMemory {
 public:
  ProgramMemory() = default;
  /// When the pool is full, `make_room` frees what it can, and says whether that was anything.
  ProgramMemory(std::shared_ptr<SharedBuffers> shared, std::int64_t rows,
                std::function<bool()> make_room);

  /// Exactly so many bytes, apart from all that this has given before.
  Bytes take(std::size_t bytes, const MemoryPool& pool, const Stream& stream);
  /// At least so many bytes. It may overlap earlier scratch of that index.
  Bytes scratch(std::size_t index, std::size_t bytes, const MemoryPool& pool, const Stream& stream);

 private:
  Bytes allocate(std::size_t bytes, const MemoryPool& pool, const Stream& stream) const;

  std::shared_ptr<SharedBuffers> shared_ = std::make_shared<SharedBuffers>();
  std::int64_t rows_ = 0;
  std::vector<Bytes> untaken_;
  std::function<bool()> make_room_;
};

}  // namespace tenure::detail
