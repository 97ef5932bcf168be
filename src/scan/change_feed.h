#pragma once

#include "ebro/options.h"
#include "log/commit_range.h"
#include "log/table_log.h"
#include "scan/scan_plan.h"

namespace ebro {

inline constexpr const char* kChangeType = "_change_type";
inline constexpr const char* kCommitVersion = "_commit_version";
inline constexpr const char* kCommitTimestamp = "_commit_timestamp";

/// One or more plans that together read the change data feed, oldest commit first.
Result<std::vector<ScanPlan>> PlanChangeFeed(const Context& context, TableLog& log,
                                             const SnapshotPtr& latest, const FeedOptions& options);

/// The same for some commits, or parts of them, whose rows all read as `table`.
Result<std::vector<ScanPlan>> PlanChanges(const Context& context, TableLog& log,
                                          const TableDefinition& table,
                                          std::vector<LoggedCommit> commits,
                                          const std::optional<Filter>& filter,
                                          const std::optional<std::vector<std::string>>& columns);

}  // namespace ebro
