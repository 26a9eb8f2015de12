#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenure/io/entity.hpp>

#include "entity_blobs.hpp"
#include "entity_format.hpp"
#include "nn/src/spelling.hpp"

namespace tenure {
namespace {

using namespace detail;
using namespace detail::entity;

std::string read_header(const InputFile& file) {
  const auto& path = file.path();
  if (file.size() == 0) fail_file(path, "the file is empty");
  Preamble preamble;  // What a short file lacks keeps its right value, so it is called truncated.
  const auto bytes = std::as_writable_bytes(std::span(&preamble, 1));
  file.read(0, bytes.first(std::min<std::uint64_t>(bytes.size(), file.size())));
  if (!std::ranges::equal(bytes.first(Preamble::kMagic.size()),
                          std::as_bytes(std::span(Preamble::kMagic)))) {
    fail_file(path, "this is not an ENTITY file");
  }
  if (preamble.version != Preamble::kVersion) {
    fail_file(path, "ENTITY version ", +preamble.version, " is not supported");
  }

  const std::uint64_t length = preamble.header_bytes;
  if (length > kMaxHeaderBytes) {
    fail_file(path, "a header of ", length, " bytes is over the limit of ", kMaxHeaderBytes);
  }
  if (sizeof(Preamble) + length > file.size()) {
    fail_file(path, "the file is truncated within its header, at ", file.size(), " bytes");
  }
  std::string header(length, ' ');
  file.read(sizeof(Preamble), std::as_writable_bytes(std::span(header)));
  return header;
}

void verify_extras(const JsonObject& header, Blobs& blobs) {
  const auto extras = header.object("tenure");
  if (!extras) {
    if (blobs.has_checksum()) header.fail("there is a checksum but no \"tenure\" key");
    return;
  }
  if (const std::int64_t version = extras->integer("version"); version != kExtrasVersion) {
    extras->fail("the version is ", version, ", and this Tenure reads only ", kExtrasVersion);
  }
  if (!blobs.has_checksum()) header.fail("there is a \"tenure\" key but no checksum");
  blobs.verify_checksum();
}

JsonObject cameral_of(const JsonObject& header) {
  if (const auto cameral = header.object("cameral")) return *cameral;
  for (const char* kind : {"network", "transformer", "wav2vec2"}) {
    if (header.has(kind))
      header.fail("a ", kind, " checkpoint is not supported, only a cameral one");
  }
  header.fail("there is no \"cameral\" model");
}

void collect_unsupported(const JsonObject& node, std::set<std::string>& types) {
  const std::string type = node.string("type");
  if (type != "Dense" && type != "Stack") types.insert(json_string(type));
  if (type == "Dense") return;
  for (const JsonObject& inner : node.objects(type == "Stack" ? "children" : "branches")) {
    collect_unsupported(inner, types);
  }
}

Activation activation_of(const JsonObject& node) {
  const std::string spelt = node.string("activation");
  const std::string_view name = trimmed(spelt);
  if (name.empty()) return Activation::linear;
  for (const Activation activation : kActivations) {
    // Welvet numbers them in the same order, from -1.
    const std::string number = std::to_string(static_cast<int>(activation) - 1);
    if (name == name_of(activation) || name == number) return activation;
  }
  node.fail("the activation ", json_string(spelt), " is unknown; letter case matters");
}

Dense read_dense(const JsonObject& node, Blobs& blobs) {
  const Activation activation = activation_of(node);
  const std::string path = node.string("weight");
  if (path.empty()) node.fail("a Dense needs a \"weight\"");
  const Parameter weights = blobs.matrix(path);
  return {weights, blobs.bias(path, weights.shape()[0]), activation};
}

Stack read_stack(const JsonObject& node, Blobs& blobs) {
  Stack stack{.alt_times = node.integer("alt_times")};
  for (const std::string& mode : node.strings("child_modes")) stack.child_modes.emplace_back(mode);
  for (const JsonObject& child : node.objects("children")) {
    if (child.string("type") == "Dense") {
      stack.children.emplace_back(read_dense(child, blobs));
    } else {
      stack.children.emplace_back(read_stack(child, blobs));
    }
  }
  return stack;
}

Model read_model(const JsonObject& header, Blobs& blobs) {
  const JsonObject cameral = cameral_of(header);
  const auto root = cameral.object("root");
  if (!root || root->string("type") != "Stack") cameral.fail("the \"root\" must be a Stack");
  std::set<std::string> unsupported;
  collect_unsupported(*root, unsupported);
  if (!unsupported.empty()) {
    cameral.fail(
        fmt::format("layers of type {} are not supported", fmt::join(unsupported, " and ")));
  }

  Model model{read_stack(*root, blobs), TrainMode(cameral.string("train_mode"))};
  if (const auto extras = header.object("tenure")) model.metadata = extras->string_map("metadata");
  model.validate();
  return model;
}

}  // namespace

Model load_entity(const std::filesystem::path& path) {
  const InputFile file(path);
  const std::string header_text = read_header(file);
  const JsonObject header = JsonObject::parse(header_text, path);
  Blobs blobs(file, sizeof(Preamble) + header_text.size(), header);
  verify_extras(header, blobs);
  try {
    return read_model(header, blobs);
  } catch (const InvalidArgument& error) {
    fail_file(path, error.what());
  }
}

}  // namespace tenure
