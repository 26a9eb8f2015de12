// Writes the header as text, because Welvet's key order and number style must be met exactly.
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenure/io/entity.hpp>

#include "entity_format.hpp"
#include "file.hpp"
#include "json_header.hpp"

namespace tenure {
namespace {

using namespace detail;
using namespace detail::entity;

/// As Go prints it: the fewest digits that give the same float, with an exponent only below 1e-6
/// and from 1e21.
std::string go_float(float value) {
  std::array<char, 32> buffer{};
  char* end =
      std::to_chars(buffer.begin(), buffer.end(), std::fabs(value), std::chars_format::scientific)
          .ptr;
  const std::string scientific(buffer.data(), end);
  const std::size_t mark = scientific.find('e');
  const int exponent = std::stoi(scientific.substr(mark + 1));
  const std::string sign = value < 0 ? "-" : "";
  std::string digits = scientific.substr(0, mark);
  if (exponent < -6 || exponent >= 21) return fmt::format("{}{}e{:+}", sign, digits, exponent);

  std::erase(digits, '.');
  if (exponent < 0) return fmt::format("{}0.{}{}", sign, std::string(-exponent - 1, '0'), digits);
  const auto whole = static_cast<std::size_t>(exponent) + 1;
  if (digits.size() <= whole) return fmt::format("{}{:0<{}}", sign, digits, whole);
  return fmt::format("{}{}.{}", sign, digits.substr(0, whole), digits.substr(whole));
}

Parameter as_float64(const Parameter& bias) {
  if (bias.storage() == Storage::float64) return bias;
  const std::vector<double> values = bias.to_doubles();
  const auto bytes = std::as_bytes(std::span(values));
  return {bias.shape(), Storage::float64, {bytes.begin(), bytes.end()}};
}

/// The header of a valid model, and the parameters in the order that it promises them.
class Contents {
 public:
  Contents(const Model& model, bool plain) {
    const Node root = describe(model.root, "cameral");
    const std::string mode = model.train_mode == TrainMode()
                                 ? ""
                                 : fmt::format(R"("train_mode":"{}",)", model.train_mode.name());
    const std::string extras = plain ? "" : describe_extras(model);
    header_ =
        fmt::format(R"({{"format_version":1,"engine":"welvet","status":"packed",)"
                    R"("cameral":{{"kind":"stack",{}"in":{},"out":{},"root":{}}},)"
                    R"("blobs":[{}]{}}})",
                    mode, root.inputs, root.outputs, root.json, fmt::join(blobs_, ","), extras);
  }

  [[nodiscard]] const std::string& header() const { return header_; }
  [[nodiscard]] const std::vector<Parameter>& payload() const { return payload_; }

 private:
  struct Node {
    std::string json;
    std::int64_t inputs;
    std::int64_t outputs;
  };

  void add_blob(std::string_view path, std::size_t length, std::string_view dtype,
                std::string_view matrix_keys = "") {
    blobs_.push_back(fmt::format(
        R"({{"path":"{}","offset":{},"length":{},"dtype":"{}","format":"none",{}"native":true}})",
        path, payload_bytes_, length, dtype, matrix_keys));
    payload_bytes_ += length;
  }

  void add_parameter(std::string_view path, const Parameter& parameter,
                     std::string_view matrix_keys = "") {
    add_blob(path, parameter.bytes().size(), name_of(parameter.storage()), matrix_keys);
    payload_.push_back(parameter);
  }

  Node describe(const Dense& dense, const std::string& name) {
    const Parameter& weights = dense.weights;
    const std::int64_t rows = weights.shape()[0];
    const std::int64_t columns = weights.shape()[1];
    const std::string path = name + ".w";
    add_parameter(path, weights,
                  fmt::format(R"("rows":{},"cols":{},"scale":{},)", rows, columns,
                              go_float(weights.scale())));
    if (dense.bias) add_parameter(path + std::string(kBiasSuffix), as_float64(*dense.bias));
    return {fmt::format(R"({{"type":"Dense","activation":"{}","dtype":"{}","format":"none",)"
                        R"("in":{},"out":{},"weight":"{}"}})",
                        name_of(dense.activation), name_of(weights.storage()), columns, rows, path),
            columns, rows};
  }

  Node describe(const Stack& stack, const std::string& name) {
    Node whole{};
    std::vector<std::string> children;
    for (const Layer& child : stack.children) {
      const std::string inner = fmt::format("{}.c{}", name, children.size());
      Node node =
          std::visit([&](const auto& layer) { return this->describe(layer, inner); }, child);
      if (children.empty()) whole.inputs = node.inputs;
      whole.outputs = node.outputs;
      children.push_back(std::move(node.json));
    }

    std::vector<std::string> modes;
    modes.reserve(stack.child_modes.size());
    for (const TrainMode& mode : stack.child_modes) modes.push_back(json_string(mode.name()));
    std::string settings;
    if (!modes.empty()) settings += fmt::format(R"("child_modes":[{}],)", fmt::join(modes, ","));
    if (stack.alt_times != 0) settings += fmt::format(R"("alt_times":{},)", stack.alt_times);
    whole.json = fmt::format(R"({{"type":"Stack","in":{},"out":{},{}"children":[{}]}})",
                             whole.inputs, whole.outputs, settings, fmt::join(children, ","));
    return whole;
  }

  std::string describe_extras(const Model& model) {
    add_blob(kChecksumPath, sizeof(std::uint32_t), "uint32");
    std::vector<std::string> notes;
    notes.reserve(model.metadata.size());
    for (const auto& [key, value] : model.metadata) {
      notes.push_back(json_string(key) + ":" + json_string(value));
    }
    return fmt::format(R"(,"tenure":{{"version":{},"metadata":{{{}}}}})", kExtrasVersion,
                       fmt::join(notes, ","));
  }

  std::vector<std::string> blobs_;
  std::vector<Parameter> payload_;
  std::uint64_t payload_bytes_ = 0;
  std::string header_;
};

}  // namespace

void save_entity(const Model& model, const std::filesystem::path& path,
                 const SaveOptions& options) {
  model.validate();
  const Contents contents(model, options.plain);
  const std::string& header = contents.header();
  // Never write what could not be read back.
  if (header.size() > kMaxHeaderBytes) {
    fail_file(path, "a header of ", header.size(), " bytes is over the limit of ", kMaxHeaderBytes);
  }
  check_json(header, path);

  AtomicFile file(path);
  Checksum checksum;
  const auto write = [&](std::span<const std::byte> bytes) {
    file.write(bytes);
    if (!options.plain) checksum.add(bytes);
  };
  const Preamble preamble{.header_bytes = header.size()};
  write(std::as_bytes(std::span(&preamble, 1)));
  write(std::as_bytes(std::span(header)));
  for (const Parameter& parameter : contents.payload()) write(parameter.bytes());
  if (!options.plain) {
    const std::uint32_t value = checksum.value();
    file.write(std::as_bytes(std::span(&value, 1)));
  }
  file.commit();
}

}  // namespace tenure
