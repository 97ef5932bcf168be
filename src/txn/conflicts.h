#pragma once

#include "log/snapshot.h"
#include "txn/change_set.h"

namespace ebro {

/// Commit metadata with which only one commit may land.
inline constexpr const char* kJobKey = "ebroJobId";

/// Moves changes that were made on `base` on to `latest`, or fails with `kConflict` if they would
/// not have come out the same there. `base` is null for changes that create the table.
///
/// The rules are Spark's for serialisable isolation, but applied to rows, not to whole files. So
/// if both sides masked rows of one file and neither minds the other's, the masks are joined.
Status Rebase(const Context& context, const Snapshot* base, const Snapshot& latest,
              const ReadSet& reads, ChangeSet& changes);

}  // namespace ebro
