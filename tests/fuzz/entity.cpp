#include <cstring>

#include <tenure/io.hpp>

#include "entity/entity_format.hpp"
#include "harness.hpp"

void tenure::fuzz::test(std::string bytes) {
  using namespace detail::entity;
  // Odd flags, which the reader ignores, leave a file as it is. Others get past the first checks.
  constexpr std::size_t kFlagsAt = offsetof(Preamble, flags);
  const bool mends = bytes.size() > kFlagsAt && bytes[kFlagsAt] % 2 == 0;
  if (mends && mend_header_length(bytes, offsetof(Preamble, header_bytes)) != 0 &&
      bytes.find(kChecksumPath) != std::string::npos) {
    const std::size_t end = bytes.size() - sizeof(std::uint32_t);
    Checksum checksum;
    checksum.add(std::as_bytes(std::span(bytes).first(end)));
    const std::uint32_t value = checksum.value();
    std::memcpy(&bytes[end], &value, sizeof(value));
  }

  const auto& file = file_with(bytes);
  const Model model = load_entity(file);
  check_model(model);
  if (is_checkpoint(file))
    require(load_checkpoint(file).model == model, "a checkpoint has its model");
}
