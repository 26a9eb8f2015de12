#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace trainer {

using Json = nlohmann::ordered_json;

/// On one line. A path need not be UTF-8, so bytes that are not are replaced.
inline void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace trainer
