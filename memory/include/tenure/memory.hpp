// Devices, streams, graphs, pools and the owning pointers.
//
// These rules hold in all of Tenure, unless a comment says otherwise:
// - A call that takes a stream queues its work and returns.
// - A call *blocks*, which is to wait for the device, only where its comment says so. But any
//   allocation may block if memory is short or its pool is a debug one. So may a use of memory that
//   was spilled, and dropping whatever holds the last reference to a stream, a pool, or memory that
//   has no pool.
// - Any call that is not noexcept may throw `InvalidArgument` for a bad argument, having changed
//   nothing; `OutOfMemory` if it allocates device or pinned memory, and `std::bad_alloc` if
//   ordinary memory; and `DeviceError` if it reaches a GPU.
// - A call that blocks throws `InvalidArgument` in a host function, or while its thread is in
//   `Graph::capture`. One that queues work or uses a pool throws it in a host function too. A call
//   with nothing to do, such as an empty copy, may just return.
#pragma once

#include <tenure/memory/buffer.hpp>
#include <tenure/memory/device.hpp>
#include <tenure/memory/element.hpp>
#include <tenure/memory/error.hpp>
#include <tenure/memory/export.hpp>
#include <tenure/memory/graph.hpp>
#include <tenure/memory/guard.hpp>
#include <tenure/memory/layout.hpp>
#include <tenure/memory/managed.hpp>
#include <tenure/memory/owners.hpp>
#include <tenure/memory/pitched.hpp>
#include <tenure/memory/pool.hpp>
#include <tenure/memory/staging.hpp>
#include <tenure/memory/stream.hpp>
#include <tenure/memory/tag.hpp>
#include <tenure/version.hpp>
