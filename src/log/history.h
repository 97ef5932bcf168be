#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ebro/options.h"
#include "ebro/reports.h"
#include "log/snapshot.h"

namespace ebro {

/// The newest version that was committed at or before a time. One after the latest commit is an
/// error, unless `may_be_later`.
Result<int64_t> VersionAt(const Snapshot& latest, Timestamp time, bool may_be_later = false);

HistoryEntry ToHistoryEntry(int64_t version, int64_t timestamp_ms, const Json& commit_info);

/// The commits up to a snapshot, newest first.
Result<std::vector<HistoryEntry>> ReadHistory(const Context& context, const Snapshot& snapshot,
                                              std::optional<int64_t> limit);

}  // namespace ebro
