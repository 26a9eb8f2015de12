#include "json_header.hpp"

#include <cmath>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include <tenure/internal/spelling.hpp>

namespace tenure::detail {
namespace {

constexpr std::size_t kMaxDepth = 256;
/// Bounds memory: a parsed value takes some hundred bytes, however short its text is.
constexpr std::size_t kMaxValues = 1 << 21;

/// A SAX pass that checks syntax, depth, size and repeated keys, without building a document.
class Checker final : public nlohmann::json_sax<Json> {
 public:
  explicit Checker(const std::filesystem::path& file) : file_(file) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) {
      fail_file(file_, "the header repeats the key ", json_string(name));
    }
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fail_file(file_, "the header is not valid JSON at its byte ", position);
  }

 private:
  bool count() {
    if (++values_ > kMaxValues) fail_file(file_, "the header has over ", kMaxValues, " values");
    return true;
  }
  bool open() {
    if (keys_.size() == kMaxDepth)
      fail_file(file_, "the header is nested over ", kMaxDepth, " deep");
    keys_.emplace_back();
    return count();
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  const std::filesystem::path& file_;
  std::vector<std::set<std::string>> keys_;
  std::size_t values_ = 0;
};

void check_json(std::string_view text, const std::filesystem::path& file) {
  // The parser would skip a byte order mark, and stop at a zero byte.
  if (text.starts_with('\xEF') || text.find('\0') != std::string_view::npos) {
    fail_file(file, "the header is not valid JSON: it has a byte order mark or a zero byte");
  }
  Checker checker(file);
  Json::sax_parse(text, &checker);
}

void check_length(std::uint64_t length, const std::filesystem::path& file, std::uint64_t limit) {
  if (length > limit)
    fail_file(file, "a header of ", length, " bytes is over the limit of ", limit);
}

bool is_int64(const Json& value) {
  return value.is_number_unsigned() ? std::in_range<std::int64_t>(value.get<std::uint64_t>())
                                    : value.is_number_integer();
}

}  // namespace

std::string read_header(const InputFile& file, std::uint64_t start, std::uint64_t length,
                        std::uint64_t limit) {
  check_length(length, file.path(), limit);
  if (start + length > file.size()) {
    fail_file(file.path(), "the file is truncated within its header, at ", file.size(), " bytes");
  }
  std::string header(length, ' ');
  file.read(start, std::as_writable_bytes(std::span(header)));
  return header;
}

void check_header(std::string_view text, const std::filesystem::path& file, std::uint64_t limit) {
  check_length(text.size(), file, limit);
  check_json(text, file);
}

JsonObject::JsonObject(std::shared_ptr<const Json> value, const std::filesystem::path& file,
                       std::string place)
    : value_(std::move(value)), file_(&file), place_(std::move(place)) {}

JsonObject JsonObject::parse(std::string_view text, const std::filesystem::path& file) {
  check_json(text, file);
  auto document = std::make_shared<const Json>(Json::parse(text));
  if (!document->is_object()) fail_file(file, "the header is not a JSON object");
  return {std::move(document), file, ""};
}

const Json* JsonObject::find(std::string_view key) const {
  const Json* found = nullptr;
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    if (name == key) {
      found = value.is_null() ? nullptr : &value;
    } else if (name.size() == key.size() && lower_case(name) == key) {
      fail("the key \"", name, "\" must be spelt \"", key, "\"");
    }
  }
  return found;
}

void JsonObject::require(bool holds, std::string_view key, const char* kind) const {
  if (!holds) fail("\"", key, "\" must be ", kind);
}

JsonObject JsonObject::inner(const Json& value, std::string_view name) const {
  require(value.is_object(), name, "an object");
  return {{value_, &value}, *file_, (place_.empty() ? "" : place_ + ".").append(name)};
}

std::string JsonObject::string(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  require(value->is_string(), key, "a string");
  return value->get<std::string>();
}

std::int64_t JsonObject::integer(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return 0;
  require(is_int64(*value), key, "an integer of 64 bits");
  return value->get<std::int64_t>();
}

std::uint64_t JsonObject::unsigned_integer(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return 0;
  require(value->is_number_unsigned(), key, "an unsigned integer of 64 bits");
  return value->get<std::uint64_t>();
}

float JsonObject::real(std::string_view key) const {
  const Json* value = find(key);
  return value != nullptr ? as_real(*value, key) : 0;
}

float JsonObject::as_real(const Json& value, std::string_view key) const {
  require(value.is_number() && std::isfinite(value.get<float>()), key, "a finite float32");
  return value.get<float>();
}

std::map<std::string, float, std::less<>> JsonObject::real_map(std::string_view key) const {
  std::map<std::string, float, std::less<>> all;
  if (const auto map = object(key)) {
    for (const auto& [name, value] : map->value_->get_ref<const Json::object_t&>()) {
      all.emplace(name, map->as_real(value, name));
    }
  }
  return all;
}

std::optional<JsonObject> JsonObject::object(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  return inner(*value, key);
}

std::vector<JsonObject> JsonObject::objects(std::string_view key) const {
  std::vector<JsonObject> all;
  if (const Json* list = find(key)) {
    require(list->is_array(), key, "a list");
    for (const Json& item : *list) {
      all.push_back(inner(item, std::string(key) + "[" + std::to_string(all.size()) + "]"));
    }
  }
  return all;
}

std::map<std::string, JsonObject, std::less<>> JsonObject::members() const {
  std::map<std::string, JsonObject, std::less<>> all;
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    if (!value.is_null()) all.emplace(name, inner(value, json_string(name)));
  }
  return all;
}

std::vector<std::int64_t> JsonObject::integers(std::string_view key) const {
  std::vector<std::int64_t> all;
  if (const Json* list = find(key)) {
    require(list->is_array(), key, "a list");
    for (const Json& item : *list) {
      require(is_int64(item), key, "a list of integers of 64 bits");
      all.push_back(item.get<std::int64_t>());
    }
  }
  return all;
}

std::vector<float> JsonObject::reals(std::string_view key) const {
  std::vector<float> all;
  if (const Json* list = find(key)) {
    require(list->is_array(), key, "a list");
    for (const Json& item : *list) all.push_back(as_real(item, key));
  }
  return all;
}

std::vector<std::string> JsonObject::strings(std::string_view key) const {
  std::vector<std::string> all;
  if (const Json* list = find(key)) {
    require(list->is_array(), key, "a list");
    for (const Json& item : *list) {
      require(item.is_string() || item.is_null(), key, "a list of strings");
      all.push_back(item.is_null() ? "" : item.get<std::string>());
    }
  }
  return all;
}

std::map<std::string, std::string, std::less<>> JsonObject::string_map(std::string_view key) const {
  std::map<std::string, std::string, std::less<>> all;
  if (const auto map = object(key)) {
    for (const auto& [name, value] : map->value_->get_ref<const Json::object_t&>()) {
      map->require(value.is_string(), name, "a string");
      all.emplace(name, value.get<std::string>());
    }
  }
  return all;
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    throw InvalidArgument("metadata and settings: text must be UTF-8");
  }
}

}  // namespace tenure::detail
