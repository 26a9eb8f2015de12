#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <tenure/nn/parameter.hpp>

#include "file.hpp"
#include "header/layer_tree.hpp"

namespace tenure::detail::entity {

/// The blobs of a file. No two may share a byte, so a file cannot cost more memory than its size.
class Blobs final : public ParameterSource {
 public:
  Blobs(const InputFile& file, std::uint64_t payload_start, const JsonObject& header);

  [[nodiscard]] bool has_checksum() const;
  void verify_checksum();

  Parameter matrix(const std::string& path) override;
  std::optional<Parameter> bias(const std::string& matrix_path, std::int64_t rows) override;
  Parameter array(const std::string& path) override;

 private:
  struct Extent {
    std::uint64_t length;
    std::string path;
  };

  /// Returns a blob's file offset. Throws unless it is in bounds, unshared and of the right size.
  std::uint64_t claim(const std::string& path, const Shape& shape, std::size_t number_bytes);
  [[nodiscard]] const JsonObject& entry(const std::string& path) const;
  Parameter read(const std::string& path, const Shape& shape, Storage if_unnamed);

  const InputFile& file_;
  std::uint64_t payload_start_;
  std::map<std::string, JsonObject, std::less<>> entries_;
  std::map<std::uint64_t, Extent> claimed_;
};

}  // namespace tenure::detail::entity
