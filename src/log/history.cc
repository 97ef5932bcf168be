#include "log/history.h"

#include <algorithm>

#include "base/datetime.h"
#include "log/commit_times.h"
#include "log/json_log.h"

namespace ebro {
namespace {

/// The earliest version from which every one up to `latest` has its commit and can be read.
std::optional<int64_t> EarliestVersion(const Listing& listing, int64_t latest) {
  std::optional<int64_t> earliest;
  for (int64_t version = latest; listing.commits.contains(version); --version) {
    if (version == 0 || listing.checkpoints.contains(version) ||
        listing.checkpoints.contains(version - 1))
      earliest = version;
  }
  return earliest;
}

std::string Show(int64_t millis) {
  return FormatTimestamp(std::clamp(millis, INT64_MIN / 1000, INT64_MAX / 1000) * 1000, 'T', 3) +
         "Z";
}

}  // namespace

Result<int64_t> VersionAt(const Snapshot& latest, Timestamp time, bool may_be_later) {
  const int64_t wanted = FloorDiv(time.time_since_epoch().count(), 1000);
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(latest.location(), 0));
  const auto earliest = EarliestVersion(listing, latest.version());
  if (!earliest)
    return Error(ErrorCode::kVersionNotFound, "the log holds no commit to take a time from");
  const CommitTimes times(latest, listing);

  ARROW_ASSIGN_OR_RAISE(const int64_t next, times.FirstAfter(wanted, *earliest, latest.version()));
  if (next == *earliest) {
    ARROW_ASSIGN_OR_RAISE(const int64_t first_time, times.Of(next));
    return Error(ErrorCode::kVersionNotFound,
                 "{} is before the earliest version that can be read, {} of {}", Show(wanted), next,
                 Show(first_time));
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t last_time, times.Of(next - 1));
  if (next > latest.version() && wanted > last_time && !may_be_later) {
    return Error(ErrorCode::kVersionNotFound,
                 "{} is after the latest version, {} of {}, so what it names could still change; "
                 "give no time for the latest",
                 Show(wanted), latest.version(), Show(last_time));
  }
  return next - 1;
}

HistoryEntry ToHistoryEntry(int64_t version, int64_t timestamp_ms, const Json& commit_info) {
  return {version, timestamp_ms, commit_info["operation"].string().value_or(""),
          commit_info["operationParameters"].entries(),
          commit_info.is_object() ? commit_info.Serialize() : "{}"};
}

Result<std::vector<HistoryEntry>> ReadHistory(const Context& context, const Snapshot& snapshot,
                                              std::optional<int64_t> limit) {
  if (limit < 0 && limit) return Error(ErrorCode::kInvalidArgument, "the limit cannot be negative");
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(snapshot.location(), 0));
  const CommitTimes times(snapshot, listing);
  std::vector<int64_t> versions;
  for (auto commit = std::make_reverse_iterator(listing.commits.upper_bound(snapshot.version()));
       commit != listing.commits.rend() && std::ssize(versions) != limit; ++commit) {
    versions.push_back(commit->first);
  }
  constexpr int64_t kUsualCommitBytes = 4096;
  return snapshot.location().ForRequests(context).Map<HistoryEntry>(
      versions.size(), std::ssize(versions) * kUsualCommitBytes,
      [&](size_t i) -> Result<HistoryEntry> {
        ARROW_ASSIGN_OR_RAISE(const Json info,
                              ReadCommitInfo(snapshot.location(), LogName(versions[i], ".json")));
        ARROW_ASSIGN_OR_RAISE(const int64_t time, times.Of(versions[i], info));
        return ToHistoryEntry(versions[i], time, info);
      });
}

}  // namespace ebro
