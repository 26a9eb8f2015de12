#pragma once

#include "dual_recorder.hpp"

namespace tenure::detail {

DualTrace record_dual_parallel(const Parallel& parallel, Recorder& recorder, const DualCall& call);

}  // namespace tenure::detail
