#include "log/commit_times.h"

#include <numeric>

#include "log/json_log.h"
#include "protocol/features.h"
#include "protocol/properties.h"

namespace ebro {

CommitTimes::CommitTimes(const Snapshot& latest, const Listing& listing)
    : location_(latest.location()) {
  const TableDefinition& table = *latest.table();
  if (IsActive(table, "inCommitTimestamp")) {
    first_in_commit_ =
        IntegerProperty(table.properties(), property::kInCommitTimestampsSince).value_or(0);
  }
  int64_t previous = INT64_MIN;
  for (const auto& [version, file] : listing.commits) {
    file_times_[version] = previous = std::max(file.modified_ms, previous + 1);
  }
}

Result<int64_t> CommitTimes::Of(int64_t version, const Json& commit_info) const {
  if (version < first_in_commit_) return file_times_.at(version);
  if (const auto time = commit_info["inCommitTimestamp"].integer()) return *time;
  return Error(ErrorCode::kCorruptTable, "commit {} lacks its in-commit timestamp", version);
}

Result<int64_t> CommitTimes::Of(int64_t version) const {
  if (version < first_in_commit_) return file_times_.at(version);
  ARROW_ASSIGN_OR_RAISE(const Json info, ReadCommitInfo(location_, LogName(version, ".json")));
  return Of(version, info);
}

Result<int64_t> CommitTimes::FirstAfter(int64_t time_ms, int64_t low, int64_t high) const {
  int64_t end = high + 1;
  // File times and in-commit timestamps each ascend, but not across the change from one to the
  // other, so that is where to look first.
  const bool spans_change = first_in_commit_ > low && first_in_commit_ <= high;
  for (int64_t probe = spans_change ? first_in_commit_ : std::midpoint(low, end); low < end;
       probe = std::midpoint(low, end)) {
    ARROW_ASSIGN_OR_RAISE(const int64_t time, Of(probe));
    std::tie(low, end) = time <= time_ms ? std::pair(probe + 1, end) : std::pair(low, probe);
  }
  return low;
}

}  // namespace ebro
