// A lease orders a stream after the earlier work on some memory, and covers what is queued on that
// stream while it lives.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/memory/detail/region.hpp>

namespace tenure::detail {

/// The bytes of an allocation that some work touches, as offsets. By default, all of them.
struct Footprint {
  std::size_t begin = 0;
  std::size_t end = SIZE_MAX;
  Stripes stripes;

  friend bool operator==(const Footprint&, const Footprint&) = default;
};

struct MemoryUse {
  AllocationPtr allocation;
  Footprint footprint;
  Access access = Access::read;
};

/// A lease on one region.
class TENURE_API Lease {
 public:
  /// Throws if the stream cannot reach the region.
  Lease(const char* operation, const Region& region, const Stream& stream, Access access);
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&&) = delete;
  ~Lease();

 private:
  Lease(const char* operation, const Region& region, const std::shared_ptr<StreamState>& stream,
        Access access);

  MemoryUse use_;
  StreamState* stream_ = nullptr;
  /// Keeps the stream alive, unless the allocation does.
  std::shared_ptr<StreamState> handle_;
  bool records_event_ = false;
};

/// The leases of one operation. They end together, so one event serves them all.
class TENURE_API LeaseSet {
 public:
  /// The handle `stream` must outlive this.
  LeaseSet(const char* operation, const Stream& stream);
  LeaseSet(const LeaseSet&) = delete;
  LeaseSet& operator=(const LeaseSet&) = delete;
  ~LeaseSet();

  /// Throws if the stream cannot reach the region.
  void add(const Region& region, Access access);
  void add(MemoryUse use);

 private:
  const char* operation_;
  const std::shared_ptr<StreamState>& stream_;
  bool is_captured_;
  bool records_event_ = false;
  /// Most operations fit the array, and allocate nothing.
  std::array<MemoryUse, 6> first_;
  std::size_t first_count_ = 0;
  std::vector<MemoryUse> rest_;
};

}  // namespace tenure::detail
