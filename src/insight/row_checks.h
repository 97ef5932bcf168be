#pragma once

#include "insight/problems.h"
#include "log/snapshot.h"

namespace ebro {

/// Decodes every row of a file, and holds its statistics against them.
Status CheckRowsOf(const Context& context, const Snapshot& snapshot, const DataFile& file,
                   Problems& problems);

}  // namespace ebro
