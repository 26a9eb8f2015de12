#include "entity_blobs.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include <tenure/internal/spelling.hpp>

#include "entity_format.hpp"

namespace tenure::detail::entity {
namespace {

Storage storage_of(const JsonObject& blob, Storage if_unnamed) {
  static const std::map<std::string_view, Storage> known{
      {"float32", Storage::float32}, {"f32", Storage::float32},     {"1", Storage::float32},
      {"float64", Storage::float64}, {"f64", Storage::float64},     {"0", Storage::float64},
      {"double", Storage::float64},  {"float16", Storage::float16}, {"f16", Storage::float16},
      {"fp16", Storage::float16},    {"2", Storage::float16},       {"bfloat16", Storage::bfloat16},
      {"bf16", Storage::bfloat16},   {"3", Storage::bfloat16},      {"fp8e4m3", Storage::fp8e4m3},
      {"4", Storage::fp8e4m3},       {"int8", Storage::int8},       {"9", Storage::int8}};

  if (const std::string format = blob.string("format"); !format.empty() && format != "none") {
    blob.fail("the packed format ", json_string(format), " is not supported");
  }
  const std::string name = lower_case(trimmed(blob.string("dtype")));
  if (name.empty()) return if_unnamed;
  const auto storage = known.find(name);
  if (storage == known.end()) blob.fail("the dtype ", json_string(name), " is not supported");
  return storage->second;
}

}  // namespace

Blobs::Blobs(const InputFile& file, std::uint64_t payload_start, const JsonObject& header)
    : file_(file), payload_start_(payload_start) {
  for (const JsonObject& blob : header.objects("blobs")) {
    const std::string path = blob.string("path");
    if (!entries_.emplace(path, blob).second)
      blob.fail("the path ", json_string(path), " is repeated");
  }
}

std::uint64_t Blobs::claim(const std::string& path, const Shape& shape, std::size_t number_bytes) {
  const JsonObject& blob = entry(path);
  const std::uint64_t offset = blob.unsigned_integer("offset");
  const std::uint64_t length = blob.unsigned_integer("length");
  if (length % number_bytes != 0 || std::cmp_not_equal(length / number_bytes, shape.elements())) {
    blob.fail(json_string(path), " has ", length, " bytes, which is not ", shape, " numbers of ",
              number_bytes, " bytes");
  }
  const std::uint64_t payload = file_.size() - payload_start_;
  if (offset > payload || length > payload - offset) {
    fail_file(file_.path(), "the file is truncated: ", json_string(path), " needs ", length,
              " bytes from offset ", offset, " of a payload that has ", payload);
  }

  // The claims are disjoint, so only the last one that starts before this one's end can reach it.
  if (const auto after = claimed_.lower_bound(offset + length); after != claimed_.begin()) {
    const auto& [start, other] = *std::prev(after);
    if (other.path == path) blob.fail(json_string(path), " is shared, which is not supported");
    if (start + other.length > offset) {
      blob.fail(json_string(path), " overlaps ", json_string(other.path));
    }
  }
  claimed_.emplace(offset, Extent{length, path});
  return payload_start_ + offset;
}

const JsonObject& Blobs::entry(const std::string& path) const {
  const auto found = entries_.find(path);
  if (found == entries_.end())
    fail_file(file_.path(), "the blob ", json_string(path), " is missing");
  return found->second;
}

Parameter Blobs::read(const std::string& path, const Shape& shape, Storage if_unnamed) {
  const JsonObject& blob = entry(path);
  const Storage storage = storage_of(blob, if_unnamed);
  const float scale = blob.real("scale");
  const std::uint64_t start = claim(path, shape, size_of(storage));
  std::vector<std::byte> bytes(shape.elements() * size_of(storage));
  file_.read(start, bytes);
  return {shape, storage, std::move(bytes), scale == 0 ? 1 : scale};
}

bool Blobs::has_checksum() const { return entries_.contains(kChecksumPath); }

void Blobs::verify_checksum() {
  std::uint32_t stored = 0;
  const std::uint64_t end = claim(std::string(kChecksumPath), {1}, sizeof(stored));
  if (end + sizeof(stored) != file_.size()) {
    fail_file(file_.path(), "the file is damaged: it goes on after its checksum");
  }
  file_.read(end, std::as_writable_bytes(std::span(&stored, 1)));

  Checksum checksum;
  std::vector<std::byte> buffer(std::min<std::uint64_t>(end, 1 << 20));
  for (std::uint64_t done = 0; done < end; done += buffer.size()) {
    const auto chunk = std::span(buffer).first(std::min(buffer.size(), end - done));
    file_.read(done, chunk);
    checksum.add(chunk);
  }
  if (checksum.value() != stored) {
    fail_file(file_.path(), "the file is damaged: its checksum does not match");
  }
}

Parameter Blobs::matrix(const std::string& path) {
  const JsonObject& blob = entry(path);
  const std::int64_t rows = blob.integer("rows");
  const std::int64_t columns = blob.integer("cols");
  if (rows <= 0 || columns <= 0 || rows > std::numeric_limits<std::int64_t>::max() / columns) {
    blob.fail("no matrix has ", rows, " rows and ", columns, " columns");
  }
  return read(path, {rows, columns}, Storage::float32);
}

Parameter Blobs::array(const std::string& path) {
  const JsonObject& blob = entry(path);
  const Shape shape(blob.integers("shape"));
  if (shape.elements() == 0) blob.fail(json_string(path), " is empty");
  return read(path, shape, Storage::float32);
}

std::optional<Parameter> Blobs::bias(const std::string& matrix_path, std::int64_t rows) {
  const auto found = entries_.find(std::string(matrix_path).append(kBiasSuffix));
  if (found == entries_.end()) return std::nullopt;
  const auto& [path, blob] = *found;
  if (const Storage storage = storage_of(blob, Storage::float64); storage != Storage::float64) {
    blob.fail("a bias must be float64, not ", name_of(storage));
  }
  return read(path, {rows}, Storage::float64);
}

}  // namespace tenure::detail::entity
