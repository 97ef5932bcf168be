#pragma once

#include "ebro/upkeep.h"
#include "log/snapshot.h"
#include "protocol/properties.h"

namespace ebro {

/// Runs work that lists the log and reads its old parts, and again if another process takes those
/// away in between.
template <typename Work>
std::invoke_result_t<Work> DespiteCleanUps(Work work) {
  constexpr int kMostTries = 3;
  for (int tries = 1;; ++tries) {
    auto result = work();
    const Status status = arrow::ToStatus(result);
    if (tries == kMostTries ||
        (!Is(status, ErrorCode::kFileNotFound) && !Is(status, ErrorCode::kVersionNotFound)))
      return result;
  }
}

/// Whatever the table says, a version's name must not fall free while a writer may be sending it.
inline constexpr int64_t kLeastLogRetentionMs = 6 * kHourMs;

/// The time up to which the table's own retention lets commits go.
int64_t LogCutoffMs(const Context& context, const TableDefinition& table);

/// Deletes what comes before the newest checkpoint that was committed by `cutoff_ms`, so that every
/// version since that time stays readable.
Result<CleanLogReport> CleanLog(const Context& context, const Snapshot& latest, int64_t cutoff_ms,
                                bool dry_run);

/// Writes a checkpoint, and then cleans the log unless the table turns that off.
Status CheckpointAndClean(const Context& context, const SnapshotPtr& snapshot);

}  // namespace ebro
