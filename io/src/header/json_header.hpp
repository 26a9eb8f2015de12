// Strict, bounded reading of the JSON header of a file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "file.hpp"

namespace tenure::detail {

/// Parses floats as long double, so that a decimal which is narrowed to float is not rounded twice.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, long double>;

/// The `length` bytes from `start`. Throws if they are over the limit, or not all in the file.
[[nodiscard]] std::string read_header(const InputFile& file, std::uint64_t start,
                                      std::uint64_t length, std::uint64_t limit);
/// Throws unless the header could be read back.
void check_header(std::string_view text, const std::filesystem::path& file, std::uint64_t limit);

/// An object in a header. A key that is missing or null reads as 0 or as empty. A value of the
/// wrong type throws, as does a key that differs from the one asked for in letter case alone.
class JsonObject {
 public:
  /// Throws unless the text is JSON of bounded depth and size, in which no object repeats a key.
  /// `file` must outlive every object in it.
  [[nodiscard]] static JsonObject parse(std::string_view text, const std::filesystem::path& file);

  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  [[nodiscard]] std::string string(std::string_view key) const;
  [[nodiscard]] std::int64_t integer(std::string_view key) const;
  [[nodiscard]] std::uint64_t unsigned_integer(std::string_view key) const;
  [[nodiscard]] float real(std::string_view key) const;
  [[nodiscard]] std::optional<JsonObject> object(std::string_view key) const;
  [[nodiscard]] std::vector<JsonObject> objects(std::string_view key) const;
  /// Every key whose value is not null, with that value, which must be an object.
  [[nodiscard]] std::map<std::string, JsonObject, std::less<>> members() const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view key) const;
  [[nodiscard]] std::vector<float> reals(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> strings(std::string_view key) const;
  [[nodiscard]] std::map<std::string, float, std::less<>> real_map(std::string_view key) const;
  [[nodiscard]] std::map<std::string, std::string, std::less<>> string_map(
      std::string_view key) const;

  /// Throws `FileError`, saying where in the header this object is.
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... cause) const {
    fail_file(*file_, "in ", place_.empty() ? "the header" : place_, ", ", cause...);
  }

 private:
  JsonObject(std::shared_ptr<const Json> value, const std::filesystem::path& file,
             std::string place);

  [[nodiscard]] const Json* find(std::string_view key) const;
  [[nodiscard]] JsonObject inner(const Json& value, std::string_view name) const;
  [[nodiscard]] float as_real(const Json& value, std::string_view key) const;
  void require(bool holds, std::string_view key, const char* kind) const;

  std::shared_ptr<const Json> value_;
  const std::filesystem::path* file_;
  std::string place_;
};

/// `text` as a JSON string. Throws `InvalidArgument` unless it is UTF-8.
[[nodiscard]] std::string json_string(const std::string& text);

}  // namespace tenure::detail
