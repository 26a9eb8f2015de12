// The pools of a process that take memory from one place are neighbours. Whoever runs out of memory
// there has the others give back their idle pages.
#pragma once

#include <functional>
#include <memory>

#include <tenure/internal/restrictions.hpp>
#include <tenure/memory/device.hpp>
#include <tenure/memory/layout.hpp>

#include "listed.hpp"

namespace tenure::detail {

class PoolState;

/// Lists a pool while it lives.
using Neighbour = Listed<std::weak_ptr<PoolState>>;

/// Trims the pools other than `asking`, unless even that would leave the place short of `bytes`.
/// Returns whether it did. The caller holds no pool's mutex.
bool trim_neighbours(Device place, std::size_t bytes, const PoolState* asking, Waiting waiting);

/// For memory that has no pool: repeats `attempt` as room is made, or throws `OutOfMemory`.
void obtain_or_fail(const char* operation, Device device, MemoryKind kind, std::size_t bytes,
                    const std::function<bool()>& attempt);

}  // namespace tenure::detail
