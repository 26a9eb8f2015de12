// A model's layers as the JSON of an ENTITY header's "cameral" object, which safetensors exports
// carry too. The nodes name their parameters by path.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/nn/model.hpp>

#include "json_header.hpp"

namespace tenure::detail {

/// Starts the type of each node that Welvet lacks.
inline constexpr std::string_view kOwnTypePrefix = "tenure.";
/// Turns an ENTITY matrix's path into that of its bias.
inline constexpr std::string_view kBiasSuffix = ".bias";

/// Gives out a file's parameters, each once at most. A missing one throws, except for a bias.
class ParameterSource {
 public:
  virtual ~ParameterSource() = default;
  virtual Parameter matrix(const std::string& path) = 0;
  virtual std::optional<Parameter> bias(const std::string& matrix_path, std::int64_t rows) = 0;
  virtual Parameter array(const std::string& path) = 0;
};

/// Throws `FileError`, or `InvalidArgument` if the layers are unsound.
[[nodiscard]] Model read_cameral(const JsonObject& cameral, ParameterSource& source);

struct TreeParameter {
  /// Which function of a `ParameterSource` is to give it back.
  enum class Form : std::uint8_t { matrix, bias, array };

  std::string path;
  Parameter parameter;
  Form form;
};

struct Cameral {
  std::string json;
  /// In Welvet's order.
  std::vector<TreeParameter> parameters;
};

/// From the name that a parameter has in its model to its path in a file.
using ParameterPaths = std::map<std::string, std::string, std::less<>>;

/// Without `paths`, they are Welvet's. Throws `InvalidArgument` for an invalid model.
[[nodiscard]] Cameral write_cameral(const Model& model, const ParameterPaths* paths = nullptr);

}  // namespace tenure::detail
