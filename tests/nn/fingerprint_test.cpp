#include "ranks/fingerprint.hpp"

#include "support/testing.hpp"

// The value was worked out from the header's definition, in Python.
BOOST_AUTO_TEST_CASE(the_ranks_fingerprint_is_as_specified) {
  tenure::detail::Fingerprint print;
  print.add(7);
  print.add(std::string_view("123456789"));
  print.add(0.5);
  BOOST_CHECK_EQUAL(print.value(), 0x58D8907A5706A3C8U);
}
