#include "log/clean_up.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/datetime.h"
#include "base/progress.h"
#include "log/checkpoint_writer.h"
#include "log/managed_log.h"
#include "log/table_log.h"
#include "protocol/features.h"
#include "protocol/properties.h"

namespace ebro {
namespace {

bool IsCheckpoint(const ObjectInfo& file) { return file.name.find(".checkpoint.") == 20; }

/// The checkpoint that the log is to begin with; unset if nothing may go.
std::optional<int64_t> ChooseStart(const Snapshot& latest, const Listing& listing,
                                   int64_t cutoff_ms) {
  // Readers start from the hint.
  const int64_t most =
      std::min(latest.version(), ReadCheckpointHint(latest.location()).value_or(INT64_MAX));
  std::optional<int64_t> start;
  for (const auto& [version, commit] : listing.commits) {
    if (version > most || commit.modified_ms > cutoff_ms) break;
    if (listing.checkpoints.contains(version)) start = version;
  }
  // The checkpoints that hide a dropped feature's commits may go only all at once, with those.
  const auto boundary = IntegerProperty(latest.table()->properties(), property::kProtectedBefore);
  const bool is_protected = Supports(latest.table()->protocol, "checkpointProtection");
  return is_protected && start < boundary ? std::nullopt : start;
}

/// What no checkpoint from `start` on refers to, and none in the making can.
Result<std::vector<ObjectInfo>> UnusedSidecars(const Context& context, const Location& table,
                                               const std::vector<ObjectInfo>& log, int64_t start) {
  ARROW_ASSIGN_OR_RAISE(auto sidecars, table.store().List(LogPath(table, kSidecarDirectory), ""));
  const int64_t yesterday = (FloorDiv(context.clock().NowMs(), kDayMs) - 1) * kDayMs;
  std::erase_if(sidecars, [&](const ObjectInfo& it) { return it.modified_ms >= yesterday; });
  if (sidecars.empty()) return sidecars;
  // A version may have several checkpoints, each with sidecars of its own.
  std::vector<ObjectInfo> checkpoints = log;
  std::erase_if(checkpoints, [&](const ObjectInfo& it) {
    return !IsCheckpoint(it) || it.size == 0 || VersionOf(it.name) < start;
  });
  ARROW_ASSIGN_OR_RAISE(
      const auto lists,
      table.ForRequests(context).Map<std::vector<ObjectInfo>>(checkpoints.size(), 0, [&](size_t i) {
        return ReadSidecars(context, table, {start, {checkpoints[i]}});
      }));
  std::set<std::string> used;
  for (const auto& list : lists) {
    for (const ObjectInfo& sidecar : list) used.insert(sidecar.name);
  }
  for (ObjectInfo& it : sidecars) it.name = fmt::format("{}/{}", kSidecarDirectory, it.name);
  std::erase_if(sidecars, [&](const ObjectInfo& it) { return used.contains(it.name); });
  return sidecars;
}

/// Makes sure that the table can do without all that comes before a checkpoint.
Status PrepareStart(const Context& context, const Location& table, const Checkpoint& checkpoint) {
  const auto read = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto actions, ReadCheckpointActions(context, table, checkpoint));
    if (!actions.protocol || !actions.metadata)
      return Error(ErrorCode::kCorruptTable, "it lacks the protocol or the metadata");
    return ReadCheckpointFiles(context, table, checkpoint, Detail::kAll, true).status();
  };
  ARROW_RETURN_NOT_OK(Annotate(
      read(), fmt::format("the log is not cleaned up to checkpoint {}", checkpoint.version)));
  const std::string classic = LogName(checkpoint.version, kClassicSuffix);
  if (checkpoint.parts.size() > 1 || table.store().Stat(LogPath(table, classic)).ok())
    return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr start, TableLog(table).At(context, checkpoint.version));
  const bool may_write =
      CheckWritable(*start->table()).ok() && Supports(start->table()->protocol, "v2Checkpoint");
  return may_write ? WriteClassicCheckpoint(context, *start) : Status::OK();
}

/// Listing a long log after each checkpoint would cost more than the commits do, so a few looks
/// tell whether that is worth it.
bool MayHaveExpired(const Snapshot& latest, int64_t cutoff_ms) {
  const auto find = [&](int64_t version) {
    return latest.location().store().Stat(LogPath(latest.location(), LogName(version, ".json")));
  };
  if (const auto first = find(0); first.ok()) return first->modified_ms <= cutoff_ms;
  constexpr int64_t kShortLog = 1000;
  if (latest.version() < kShortLog) return true;
  int64_t expired = 0;
  for (int64_t kept = latest.version(); kept - expired > 1;) {
    const int64_t middle = std::midpoint(expired, kept);
    const auto commit = find(middle);
    (commit.ok() && commit->modified_ms > cutoff_ms ? kept : expired) = middle;
  }
  return find(std::max<int64_t>(0, expired - CheckpointInterval(latest.table()->properties())))
      .ok();
}

Result<CleanLogReport> ListAndClean(const Context& context, const Snapshot& latest,
                                    int64_t cutoff_ms, bool dry_run) {
  const Location& table = latest.location();
  ARROW_ASSIGN_OR_RAISE(const auto log, table.store().List(table.PathOf(kLogDirectory), ""));
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Of(table, 0, log));
  const std::optional<int64_t> start = ChooseStart(latest, listing, cutoff_ms);
  CleanLogReport report{
      start.value_or(listing.commits.empty() ? latest.version() : listing.commits.begin()->first)};
  report.dry_run = dry_run;
  if (!start) return report;

  std::vector<ObjectInfo> commits;
  std::vector<ObjectInfo> checkpoints;
  for (const ObjectInfo& file : log) {
    const std::optional<int64_t> version = VersionOf(file.name);
    const bool is_draft = file.name.starts_with('.') && file.name.ends_with(".tmp") &&
                          file.modified_ms <= std::min(cutoff_ms, context.clock().NowMs() - kDayMs);
    if (is_draft || (version && version < start) ||
        (version == start && file.name.ends_with(".compacted.json")))
      (IsCheckpoint(file) ? checkpoints : commits).push_back(file);
  }
  ARROW_ASSIGN_OR_RAISE(auto sidecars, UnusedSidecars(context, table, log, *start));
  const std::array groups = {std::move(commits), std::move(checkpoints), std::move(sidecars)};
  for (const auto& files : groups) {
    report.files_deleted += std::ssize(files);
    for (const ObjectInfo& file : files) report.bytes_freed += file.size;
  }
  if (dry_run || report.files_deleted == 0) return report;

  ARROW_RETURN_NOT_OK(PrepareStart(context, table, listing.checkpoints.at(*start)));
  Meter meter(context, "Cleaning the log", report.files_deleted);
  // On disk they go one by one, oldest first: a writer there takes it that while its own version is
  // in the log, so are all later ones.
  for (const auto& files : groups) {
    ARROW_RETURN_NOT_OK(table.ForRequests(context).ForEach(files.size(), 0, [&](size_t i) {
      meter.Add();
      return table.store().Delete(LogPath(table, files[i].name));
    }));
  }
  return report;
}

}  // namespace

int64_t LogCutoffMs(const Context& context, const TableDefinition& table) {
  const int64_t retention = std::max(kLeastLogRetentionMs, LogRetentionMs(table.properties()));
  return FloorDiv(context.clock().NowMs() - retention, kDayMs) * kDayMs;
}

Result<CleanLogReport> CleanLog(const Context& context, const Snapshot& latest, int64_t cutoff_ms,
                                bool dry_run) {
  return DespiteCleanUps([&] { return ListAndClean(context, latest, cutoff_ms, dry_run); });
}

Status CheckpointAndClean(const Context& context, const SnapshotPtr& snapshot) {
  ARROW_RETURN_NOT_OK(WriteCheckpoint(context, *snapshot));
  if (!BooleanProperty(snapshot->table()->properties(), property::kLogCleanUp, true) ||
      !IsPermitted(snapshot->location(), Upkeep::kLogCleanUp))
    return Status::OK();
  const Location& table = snapshot->location();
  const Status status =
      table.Eventually([context = table.is_remote() ? context.Unstoppable() : context, snapshot] {
        const int64_t cutoff_ms = LogCutoffMs(context, *snapshot->table());
        if (!MayHaveExpired(*snapshot, cutoff_ms)) return Status::OK();
        return CleanLog(context, *snapshot, cutoff_ms, /*dry_run=*/false).status();
      });
  if (!status.ok()) context.Warn(fmt::format("{}: {}", table.name(), status.message()));
  return Status::OK();
}

}  // namespace ebro
