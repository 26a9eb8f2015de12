// Boost.Test itself, where there is no compiled one.
#define BOOST_TEST_NO_MAIN
#include <boost/test/included/unit_test.hpp>
