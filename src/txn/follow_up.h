#pragma once

#include "log/table_log.h"
#include "txn/change_set.h"
#include "txn/commit_text.h"

namespace ebro {

/// For a commit that has landed: remembers the new version, and writes its checksum and, when one
/// is due, its checkpoint. `base` is the version before, or null.
Status FollowUp(const Context& context, TableLog& log, const SnapshotPtr& base,
                const ChangeSet& changes, const Stamp& stamp, ObjectInfo commit);

}  // namespace ebro
