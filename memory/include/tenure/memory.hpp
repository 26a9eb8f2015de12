// Devices, streams, graphs, pools and the three owning pointers.
#pragma once

#include <tenure/memory/buffer.hpp>
#include <tenure/memory/device.hpp>
#include <tenure/memory/error.hpp>
#include <tenure/memory/graph.hpp>
#include <tenure/memory/owners.hpp>
#include <tenure/memory/pool.hpp>
#include <tenure/memory/staging.hpp>
#include <tenure/memory/stream.hpp>
