#pragma once

#include <tenure/api.hpp>

/// Marks what only Tenure's other modules call. It is exported if they are libraries apart.
#ifdef TENURE_SHARED
#define TENURE_INTERNAL_API TENURE_API
#else
#define TENURE_INTERNAL_API
#endif
