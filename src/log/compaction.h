#pragma once

#include "ebro/upkeep.h"
#include "log/snapshot.h"

namespace ebro {

/// Writes the reconciled actions of some commits as a log compaction file. An end that is unset
/// is that of the commits after the last checkpoint.
Result<CompactLogReport> CompactLog(const Context& context, const Snapshot& latest,
                                    std::optional<int64_t> first, std::optional<int64_t> last,
                                    bool dry_run);

}  // namespace ebro
