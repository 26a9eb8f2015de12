// A pool's blocks and trace, in the formats of other tools.
#pragma once

#include <string>
#include <vector>

#include "trace.hpp"

namespace tenure::detail {

/// The pickle that `torch.cuda.memory._dump_snapshot` writes.
[[nodiscard]] std::string snapshot_pickle(Device device, std::vector<BlockInfo> blocks,
                                          const std::vector<TraceEvent>& events);

/// The CSV of RMM's `logging_resource_adaptor`. It leaves out drops of blocks from before the
/// trace.
[[nodiscard]] std::string rmm_log(const std::vector<TraceEvent>& events);

}  // namespace tenure::detail
