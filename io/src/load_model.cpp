#include <tenure/io.hpp>

#include "model_kind.hpp"

namespace tenure {

using namespace detail;

Model load_model(const std::filesystem::path& path) {
  const InputFile file(path);
  const std::string start = file.first_bytes(kSignatureBytes);
  if (is_safetensors(start)) return load_safetensors(path);
  refuse_torch_archive(file, start);
  return load_entity(path);
}

}  // namespace tenure
