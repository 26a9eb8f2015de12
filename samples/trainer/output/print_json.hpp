#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace trainer {

using Json = nlohmann::ordered_json;

/// Prints the object on one line. Invalid UTF-8, which a path may contain, is replaced.
inline void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace trainer
