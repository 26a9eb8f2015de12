// What the reader and the writer of safetensors files agree on. docs/files.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "header/layer_tree.hpp"

namespace tenure::detail::safetensors {

/// The format's own limit.
inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

inline constexpr std::array<std::pair<std::string_view, Storage>, 4> kDtypes{
    {{"F64", Storage::float64},
     {"F32", Storage::float32},
     {"F16", Storage::float16},
     {"BF16", Storage::bfloat16}}};

/// PyTorch's batch norm has this one integer beside its statistics. Tenure has no use for it.
inline constexpr std::string_view kCounter = "num_batches_tracked";
inline constexpr std::string_view kCounterDtype = "I64";

// The header's entry of strings, and Tenure's keys in it.
inline constexpr std::string_view kMetadata = "__metadata__";
inline constexpr std::string_view kVersionKey = "tenure.version";
inline constexpr std::string_view kVersion = "1";
inline constexpr std::string_view kCameralKey = "tenure.cameral";
inline constexpr std::string_view kNotePrefix = "tenure.metadata.";

/// The names that PyTorch gives the parameters of a valid model.
[[nodiscard]] ParameterPaths torch_names(const Model& model);

/// The name of another tensor of the same module.
[[nodiscard]] std::string beside(const std::string& name, std::string_view other);

}  // namespace tenure::detail::safetensors
