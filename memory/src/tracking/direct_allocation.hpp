#pragma once

#include <functional>
#include <optional>

#include <tenure/internal/fail.hpp>

#include "allocation.hpp"
#include "backend/driver_memory.hpp"
#include "neighbours.hpp"

namespace tenure::detail {

/// Memory that no pool owns: the driver's, or adopted.
class DirectAllocation final : public DeferringAllocation {
 public:
  /// The region of a new allocation. Its `type` may differ from its `kind`, as adopted memory's
  /// may.
  static Region make(const char* operation, Device device, MemoryKind kind, MemoryType type,
                     std::size_t bytes, std::size_t alignment) {
    require_outside_host_function(operation);
    run_deferred();
    auto* const made = new DirectAllocation;
    Region region{nullptr, bytes, device, kind, AllocationPtr(made)};
    if (bytes > 0) {
      obtain_or_fail(operation, device, kind, bytes, [&] {
        region.data = made->memory_.emplace(device, type, bytes, alignment).data();
        return region.data != nullptr;
      });
    }
    made->is_managed_on_gpu_ = type == MemoryType::managed && device.is_cuda();
    made->type_ = type;
    made->start({region.data, bytes, alignment},
                type == MemoryType::managed ? MemoryKind::pinned : kind);
    return region;
  }

  DirectAllocation(const Region& adopted, std::function<void()> deleter) noexcept
      : deleter_(std::move(deleter)) {
    start({adopted.data, adopted.bytes}, adopted.kind);
  }

  ~DirectAllocation() override {
    finish_all_work();
    if (deleter_) ignoring_errors(deleter_);
  }

  [[nodiscard]] Origin origin() const override { return {}; }
  [[nodiscard]] bool is_reachable_from(Device gpu) const noexcept override {
    return is_managed_on_gpu_ && gpu.is_cuda();
  }
  /// Nullopt for adopted memory.
  [[nodiscard]] std::optional<MemoryType> type() const noexcept { return type_; }
  [[nodiscard]] bool is_padded() const noexcept { return memory_ && memory_->is_padded(); }

  void disown() noexcept {
    deleter_ = nullptr;
    if (memory_) memory_->disown();
  }

 private:
  DirectAllocation() noexcept = default;

  std::optional<MemoryType> type_;
  bool is_managed_on_gpu_ = false;
  std::optional<DriverMemory> memory_;
  std::function<void()> deleter_;
};

}  // namespace tenure::detail
