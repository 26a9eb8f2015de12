#pragma once

namespace tenure::testing {

/// The PTX version of this build's code for the current GPU, such as 90, or 0 on an error.
int ptx_version();

}  // namespace tenure::testing
