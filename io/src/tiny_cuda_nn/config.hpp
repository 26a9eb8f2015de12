#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/spelling.hpp>

namespace tenure::detail::tiny_cuda_nn {

inline constexpr const char* kImport = "from_tiny_cuda_nn";

/// An object in tiny-cuda-nn's JSON. Like that library, it ignores the keys that it is not asked
/// for.
class Config {
 public:
  Config(const nlohmann::json& value, std::string place)
      : value_(&value), place_(std::move(place)) {
    if (!value.is_object()) fail(kImport, place_, " must be a JSON object");
  }

  [[nodiscard]] bool has(const char* key) const { return value_->contains(key); }

  [[nodiscard]] std::int64_t count(const char* key, std::int64_t otherwise) const {
    constexpr double kMost = 1 << 30;
    const double number = real(key, static_cast<double>(otherwise));
    if (number < 0 || number > kMost || number != static_cast<double>(static_cast<int>(number)))
      refuse(key, "must be a whole number from 0 to 2^30");
    return static_cast<std::int64_t>(number);
  }
  [[nodiscard]] double real(const char* key, double otherwise) const {
    if (!has(key)) return otherwise;
    const nlohmann::json& number = value_->at(key);
    if (!number.is_number() || std::abs(number.get<double>()) > std::numeric_limits<float>::max())
      refuse(key, "must be a number that fits a float32");
    return number.get<double>();
  }
  /// One of the `known` names, whose letter case does not matter, as they spell it.
  [[nodiscard]] std::string_view choice(const char* key, std::string_view otherwise,
                                        const std::vector<std::string_view>& known) const {
    if (!has(key)) return otherwise;
    const nlohmann::json& given = value_->at(key);
    std::string list;
    for (const std::string_view name : known) {
      if (given.is_string() && lower_case(given.get<std::string>()) == lower_case(name))
        return name;
      list.append(list.empty() ? "" : ", ").append(name);
    }
    refuse(key, "is not supported; Tenure has ", list);
  }
  void require_off(const char* key) const {
    if (has(key) && value_->at(key) != false) refuse(key, "is not supported");
  }

  [[nodiscard]] Config object(const char* key) const { return {value_->at(key), key}; }
  [[nodiscard]] std::vector<Config> objects(const char* key) const {
    if (!has(key) || !value_->at(key).is_array())
      fail(kImport, place_, " needs a list \"", key, '"');
    std::vector<Config> all;
    for (const nlohmann::json& item : value_->at(key))
      all.emplace_back(item, text(place_, '.', key, '[', all.size(), ']'));
    return all;
  }

  [[nodiscard]] const std::string& place() const { return place_; }

 private:
  [[noreturn]] void refuse(const char* key, const auto&... cause) const {
    const nlohmann::json& given = value_->at(key);
    fail(kImport, "in ", place_, ", \"", key,
         "\": ", given.is_primitive() ? given.dump() : text("an ", given.type_name()), ' ',
         cause...);
  }

  const nlohmann::json* value_;
  std::string place_;
};

}  // namespace tenure::detail::tiny_cuda_nn
