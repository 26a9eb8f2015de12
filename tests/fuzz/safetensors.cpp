#include <tenure/io.hpp>

#include "harness.hpp"

void tenure::fuzz::test(std::string bytes) {
  // A length with its top byte set is left as it is.
  if (bytes.size() > sizeof(std::uint64_t) && bytes[7] == 0) mend_header_length(bytes, 0);
  const auto& file = file_with(bytes);
  if (bytes.find("tenure.") != std::string::npos) {
    check_model(load_safetensors(file));
    return;
  }
  // The network of the fixtures.
  static const Model like{
      Stack{{Dense::random(3, 5), BatchNorm(5).then(Activation::gelu), Dropout{},
             Stack{{Dense::random(5, 4, {Activation::relu, false})}}, Dense::random(4, 2)}}};
  check_model(load_safetensors(file, like));
}
