#include "log/commit_range.h"

#include <algorithm>
#include <ranges>

#include "base/datetime.h"
#include "log/commit_times.h"
#include "log/json_log.h"

namespace ebro {
namespace {

/// Turns the ends of a range into versions.
Result<std::pair<int64_t, int64_t>> Resolve(const Snapshot& latest, const Listing& listing,
                                            const CommitTimes& times, const CommitRange& range) {
  int64_t oldest = latest.version() + 1;
  while (listing.commits.contains(oldest - 1)) --oldest;
  const auto micros = [](Timestamp time) { return time.time_since_epoch().count(); };

  int64_t first = 0;
  if (const auto* time = std::get_if<Timestamp>(&range.start)) {
    const int64_t before = FloorDiv(std::max(micros(*time), INT64_MIN + 1) - 1, 1000);
    ARROW_ASSIGN_OR_RAISE(first, times.FirstAfter(before, oldest, latest.version()));
    // The commits that are gone may have been within the range.
    if (first == oldest && oldest > 0 && oldest <= latest.version() &&
        times.Of(oldest) != before + 1)
      --first;
  } else {
    first = std::get<int64_t>(range.start);
  }
  int64_t last = latest.version();
  if (const auto* time = std::get_if<Timestamp>(&range.end)) {
    ARROW_ASSIGN_OR_RAISE(last, times.FirstAfter(FloorDiv(micros(*time), 1000), oldest, last));
    --last;
  } else if (const auto* version = std::get_if<int64_t>(&range.end)) {
    last = std::min(last, *version);
  }

  if (first < 0 || first > latest.version() + 1) {
    return Error(ErrorCode::kVersionNotFound, "there is no version {}; the latest is {}", first,
                 latest.version());
  }
  const auto* start_time = std::get_if<Timestamp>(&range.start);
  const auto* end_time = std::get_if<Timestamp>(&range.end);
  if (start_time != nullptr && end_time != nullptr ? *end_time < *start_time : last + 1 < first)
    return Error(ErrorCode::kInvalidArgument, "the range ends before it starts");
  if (first < oldest) {
    return Error(ErrorCode::kVersionNotFound,
                 "the range starts in commits that have been cleaned from the log, which now "
                 "begins at version {}",
                 oldest);
  }
  return std::pair(first, last);
}

Result<LoggedCommit> ReadCommit(const Location& table, const CommitTimes& times, int64_t version,
                                Adds adds) {
  LoggedCommit commit{version};
  ARROW_RETURN_NOT_OK(
      VisitActions(table, LogName(version, ".json"), [&](auto kind, auto line) -> Status {
        if (kind == "add" && adds == Adds::kSkipped) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(Json action, ParseAction(kind, line));
        if (kind == "cdc")
          return DataFile::Parse(action).Value(&commit.change_files.emplace_back());
        if (kind == "add" || kind == "remove") {
          const bool moves = action["dataChange"].boolean() == false;
          auto& files = kind == "add" ? (moves ? commit.moved_in : commit.adds)
                                      : (moves ? commit.moved_out : commit.removes);
          return DataFile::Parse(action).Value(&files.emplace_back());
        }
        if (kind != "commitInfo") return commit.actions.Apply(kind, action);
        commit.info = std::move(action);
        return Status::OK();
      }));
  ARROW_ASSIGN_OR_RAISE(commit.timestamp_ms, times.Of(version, commit.info));
  return commit;
}

/// Fails if a commit is missing.
Status VisitEach(const Context& context, const Snapshot& latest, const Listing& listing,
                 int64_t first, int64_t last, const std::function<Status(LoggedCommit&)>& visit,
                 Adds adds) {
  int64_t next = first;
  const auto missing = [&] {
    return Error(ErrorCode::kVersionNotFound, "commit {} has been cleaned from the log", next);
  };
  if (first <= last && !listing.commits.contains(first)) return missing();
  ARROW_RETURN_NOT_OK(VisitCommits(
      context, latest, listing, first, last,
      [&](LoggedCommit& commit) {
        if (commit.version != next) return missing();
        ++next;
        return visit(commit);
      },
      adds));
  return next <= last ? missing() : Status::OK();
}

}  // namespace

Result<DefinitionPtr> LoggedCommit::DefinitionAfter(const DefinitionPtr& before) const {
  if (!actions.metadata && !actions.protocol) return before;
  return TableDefinition::Make(actions.protocol.value_or(before->protocol),
                               actions.metadata.value_or(before->metadata));
}

bool LoggedCommit::IsIdleMerge() const {
  return info["operation"].string() == "MERGE" &&
         std::ranges::all_of(
             std::array{"numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"},
             [&](const char* metric) { return info["operationMetrics"][metric].text() == "0"; });
}

Result<int64_t> FirstVersionOf(const Snapshot& latest, const CommitRange& range) {
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(latest.location(), 0));
  ARROW_ASSIGN_OR_RAISE(const auto versions,
                        Resolve(latest, listing, CommitTimes(latest, listing), range));
  return versions.first;
}

Status VisitCommits(const Context& context, const Snapshot& latest, const Listing& listing,
                    int64_t first, int64_t last, const std::function<Status(LoggedCommit&)>& visit,
                    Adds adds) {
  constexpr int64_t kBytesAtOnce = 16 << 20;
  constexpr int64_t kCostOfAFile = 16 << 10;
  const CommitTimes times(latest, listing);
  for (auto next = listing.commits.lower_bound(first);
       next != listing.commits.end() && next->first <= last;) {
    std::vector<int64_t> versions;
    int64_t bytes = 0;
    for (; next != listing.commits.end() && next->first <= last && bytes < kBytesAtOnce; ++next) {
      versions.push_back(next->first);
      bytes += next->second.size + kCostOfAFile;
    }
    std::vector<std::optional<LoggedCommit>> commits(versions.size());
    ARROW_RETURN_NOT_OK(
        latest.location().ForRequests(context).ForEach(versions.size(), bytes, [&](size_t i) {
          const Status status =
              ReadCommit(latest.location(), times, versions[i], adds).Value(&commits[i]);
          return Is(status, ErrorCode::kFileNotFound) ? Status::OK() : status;
        }));
    for (auto& commit : commits) {
      if (commit) ARROW_RETURN_NOT_OK(visit(*commit));
    }
  }
  return Status::OK();
}

Status VisitAllCommits(const Context& context, const Snapshot& latest, int64_t first, int64_t last,
                       const std::function<Status(LoggedCommit&)>& visit, Adds adds) {
  if (first > last) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(latest.location(), first));
  return VisitEach(context, latest, listing, first, last, visit, adds);
}

Result<std::vector<LoggedCommit>> ReadCommitRange(const Context& context, const Snapshot& latest,
                                                  const CommitRange& range) {
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(latest.location(), 0));
  const CommitTimes times(latest, listing);
  ARROW_ASSIGN_OR_RAISE(const auto versions, Resolve(latest, listing, times, range));
  std::vector<LoggedCommit> commits;
  ARROW_RETURN_NOT_OK(VisitEach(
      context, latest, listing, versions.first, versions.second,
      [&](LoggedCommit& commit) {
        commit.moved_in = commit.moved_out = {};
        commits.push_back(std::move(commit));
        return Status::OK();
      },
      Adds::kRead));
  return commits;
}

}  // namespace ebro
