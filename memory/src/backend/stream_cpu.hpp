#pragma once

#include "backend.hpp"

namespace tenure::detail {

std::unique_ptr<BackendStream> make_cpu_stream();
/// Blocks for the work that each has queued.
void wait_for_cpu_streams();

void fill_bytes(std::span<std::byte> to, std::span<const std::byte> element);
/// A host function that does the same, with its own copy of the element.
std::function<void()> host_fill(std::span<std::byte> to, std::span<const std::byte> element);

}  // namespace tenure::detail
