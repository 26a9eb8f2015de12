#include "harness.hpp"

// The input is what follows the two zeros that start an IDX file, unless it is gzipped.
void tenure::fuzz::test(std::string bytes) {
  if (!bytes.starts_with("\x1F\x8B")) bytes.insert(0, 2, '\0');
  check_data(bytes);
}
