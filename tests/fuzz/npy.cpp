#include "harness.hpp"

void tenure::fuzz::test(std::string bytes) {
  constexpr std::string_view kMagic = "\x93NUMPY";
  if (!bytes.starts_with("\x1F\x8B")) bytes.replace(0, kMagic.size(), kMagic);
  check_data(bytes);
}
