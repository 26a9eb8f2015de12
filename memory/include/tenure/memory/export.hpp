#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <tenure/api.hpp>
#include <tenure/memory/detail/region.hpp>

namespace tenure {

/// Offers an owner's memory to the user's other processes on this machine, for as long as a copy of
/// it lives. `Owner::export_memory` makes it. Dropping it may block, and ends no earlier import.
class TENURE_API MemoryExport {
 public:
  /// A line of ASCII for `DevicePtr::import_memory`, which may take it any number of times.
  [[nodiscard]] const std::string& ticket() const noexcept { return *ticket_; }

  MemoryExport(const MemoryExport&) = default;
  MemoryExport& operator=(const MemoryExport&) = default;
  ~MemoryExport() = default;

 private:
  friend struct detail::Inside;
  /// The region must be shareable.
  MemoryExport(const detail::Region& region, std::size_t element_size);

  std::shared_ptr<const std::string> ticket_;
};

}  // namespace tenure
