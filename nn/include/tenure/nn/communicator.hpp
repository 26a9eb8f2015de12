// Sessions train together through a `Communicator`, which losses take too.
#pragma once

#include <tenure/tensor/communicator.hpp>
