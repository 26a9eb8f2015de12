// Applies the encoding that the trainer stores in a model of a CSV or TSV table.
#pragma once

#include <tenure/io.hpp>
