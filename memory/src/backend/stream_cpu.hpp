#pragma once

#include "backend.hpp"

namespace tenure::detail {

std::unique_ptr<BackendStream> make_cpu_stream();

void fill_bytes(std::span<std::byte> to, std::span<const std::byte> element);

}  // namespace tenure::detail
