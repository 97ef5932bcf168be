#pragma once

#include <cstdint>

#include "log/table_log.h"
#include "txn/change_set.h"
#include "txn/commit_text.h"

namespace ebro {

/// Lets features add what depends on the version to an attempt. The snapshot is the version before
/// it, or null.
using Stamper = std::function<Status(const Snapshot*, const ChangeSet&, Stamp&)>;

/// How long a statement goes on losing races before it fails.
inline constexpr int64_t kCommitTimeoutMs = 10 * 60'000;

/// The one way in which a table changes. Commits changes that were made on `base`, which is null
/// if they create the table, and yields their version. A lost race moves them on to the next
/// version while that is safe, and until `deadline_ms`; after that the error is `kConflict`. By
/// default a blind append has no deadline, and other changes have `kCommitTimeoutMs`.
Result<int64_t> Commit(const Context& context, TableLog& log, SnapshotPtr base, ChangeSet changes,
                       const ReadSet& reads, const Stamper& stamper,
                       std::optional<int64_t> deadline_ms);

/// Fails if changes would take rows out of an append-only table. `Commit` checks this too.
Status CheckAppendOnly(const Snapshot* base, const ChangeSet& changes);

}  // namespace ebro
