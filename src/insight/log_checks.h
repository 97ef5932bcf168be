#pragma once

#include "insight/problems.h"
#include "log/snapshot.h"

namespace ebro {

/// Replays the whole log up to `latest`, and compares its checkpoints and checksums with that.
Status CheckLog(const Context& context, const Snapshot& latest, Problems& problems);

}  // namespace ebro
