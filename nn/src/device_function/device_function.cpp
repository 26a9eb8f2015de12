#include <algorithm>
#include <set>
#include <sstream>

#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/spelling.hpp>
#include <tenure/nn/device_function.hpp>

#include "compiler/headers.hpp"
#include "packed_model.hpp"

namespace tenure {

using namespace detail;

namespace {

/// The text of embedded headers, with those that they include in their places, each once.
class InlinedHeaders {
 public:
  void add(const std::string& name) {
    const auto all = embedded_headers();
    const auto header = std::ranges::find(all, name, &EmbeddedHeader::name);
    // The rest are of the standard library.
    if (header == all.end() || !added_.insert(name).second) return;
    constexpr std::string_view kInclude = "#include ";
    std::istringstream lines(header->text);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(kInclude)) {
        add(line.substr(kInclude.size() + 1, line.find_last_of("\">") - kInclude.size() - 1));
      } else if (!line.starts_with("#pragma once")) {
        text += line + '\n';
      }
    }
  }

  std::string text;

 private:
  std::set<std::string> added_;
};

/// Macros know no namespace, so each header has names of its own for them.
std::string with_own_macros(std::string code, std::string_view name) {
  constexpr std::string_view kPrefix = "TENURE_";
  for (auto at = code.find(kPrefix); at != std::string::npos; at = code.find(kPrefix, at)) {
    code.insert(at + kPrefix.size(), text(name, '_'));
    at += kPrefix.size() + name.size();
  }
  return code;
}

}  // namespace

std::string device_header(const Model& model, std::string_view name) {
  constexpr const char* kOperation = "device_header";
  if (!is_plain_name(lower_case(name)) || (name.front() >= '0' && name.front() <= '9'))
    fail(kOperation, "the name must be of letters, digits and underscores, with no digit first");
  const PackedModel packed(kOperation, model);
  InlinedHeaders headers;
  headers.add("compiler/standard.cuh");
  headers.add("device_function/lone_warp.cuh");
  const std::string space = text("tenure_code_of_", name);
  return text(
      "// Written by tenure::device_header. tenure::device_parameters gives what it reads.\n"
      "#pragma once\n\n#ifndef __CUDACC_RTC__\n#include <stdio.h>\n#endif\n\nnamespace ",
      space, " {\n",
      with_own_macros(text("#define TENURE_IN_ANY_BLOCK\n", headers.text,
                           "namespace tenure::detail {\n", packed.source(), "}\n"),
                      name),
      "}\n\nstruct ", name, " {\n  static constexpr int kInputs = ", model.inputs(),
      ";\n  static constexpr int kOutputs = ", model.outputs(),
      ";\n  static constexpr unsigned long long kSignature = ", packed.signature(),
      "ULL;\n\n  const unsigned* parameters;\n\n"
      "  /// All 32 threads of a warp must call it together.\n"
      "  __device__ __forceinline__ void operator()(const float (&inputs)[kInputs],\n"
      "                                             float (&outputs)[kOutputs]) const {\n"
      "#if __CUDA_ARCH__ >= 800\n    ",
      space, "::tenure::detail::evaluate(parameters, inputs, outputs);\n#else\n    printf(\"", name,
      " needs code for sm_80 or later\\n\");\n    __trap();\n#endif\n  }\n};\n");
}

std::vector<std::uint32_t> device_parameters(const Model& model, std::uint64_t signature) {
  constexpr const char* kOperation = "device_parameters";
  const PackedModel packed(kOperation, model);
  if (signature != packed.signature()) {
    fail(kOperation,
         "the header was written for other layers than the model's, or by another "
         "release; device_header writes it anew");
  }
  return packed.parameters();
}

}  // namespace tenure
