#include "txn/conflicts.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "log/json_log.h"
#include "protocol/deletion_vector.h"
#include "scan/changed_rows.h"
#include "scan/scanner.h"

namespace ebro {
namespace {

Status Conflict(std::string_view what) {
  return Error(ErrorCode::kConflict, "another writer {} meanwhile", what);
}

Status CheckTableActions(const TableActions& theirs, const ChangeSet& ours, const ReadSet& reads) {
  if (theirs.protocol) return Conflict("changed the protocol");
  if (theirs.metadata || (ours.actions.metadata && theirs.domains.contains(kClusteringDomain)))
    return Conflict("changed the table's definition");
  for (const auto& [name, domain] : theirs.domains) {
    if (ours.actions.domains.contains(name))
      return Conflict(fmt::format("changed the domain '{}'", name));
  }
  for (const auto& [app_id, transaction] : theirs.transactions) {
    if (reads.app_ids.contains(app_id))
      return Conflict(fmt::format("committed for the application '{}'", app_id));
  }
  return Status::OK();
}

/// What the winners, all together, did to one data file.
struct Fate {
  std::optional<DataFile> first_removed;
  std::optional<DataFile> live;
};

using Fates = std::map<std::string, Fate>;  // By `Location::NameOf`.

Fates FatesOf(const Location& table, const std::vector<FileActions>& runs) {
  Fates fates;
  for (const FileActions& run : runs) {
    for (int64_t row = 0; row < run.rows.size(); ++row) {
      DataFile file = run.rows.Get(row);
      Fate& fate = fates[table.NameOf(file.path)];
      if (run.is_add[row]) {
        fate.live = std::move(file);
        continue;
      }
      if (fate.live && fate.live->VectorId() == file.VectorId()) fate.live.reset();
      if (!fate.first_removed) fate.first_removed = std::move(file);
    }
  }
  return fates;
}

Status CheckNoneMatches(const Context& context, ScanPlan rows, const Bound& condition,
                        std::string_view what) {
  ARROW_RETURN_NOT_OK(rows.Restrict(context, condition));
  rows.limit = 1;
  // If the rows cannot be tested, running again will tell whether that matters.
  const Result<BatchPtr> found = MakeScanner(context, std::move(rows))->Next();
  ARROW_RETURN_NOT_OK(context.CheckStop());
  return found.ok() && !*found ? Status::OK() : Conflict(what);
}

Status CheckRows(const Context& context, const Snapshot& base, const Fates& fates,
                 const ChangeSet& ours, const ReadSet& reads) {
  std::set<std::string> our_removes;
  for (const DataFile& file : ours.removes) our_removes.insert(base.location().NameOf(file.path));
  std::vector<DataFile> before;
  std::vector<DataFile> after;
  for (const auto& [name, fate] : fates) {
    if (reads.files.contains(name) || our_removes.contains(name)) {
      if (!fate.live || !fate.first_removed)
        return Conflict("removed or rewrote a file that this change depends on");
      // A `remove` need say no more of its file than the path and the vector.
      before.emplace_back(*fate.live).deletion_vector = fate.first_removed->deletion_vector;
    }
    if (fate.live) after.push_back(*fate.live);
  }
  // Moving rows between files does not depend on what others add.
  if (reads.conditions.empty() || !ours.data_change || after.empty()) return Status::OK();

  const Bound condition = AnyOf(reads.conditions);
  ARROW_ASSIGN_OR_RAISE(ChangedRows rows,
                        ChangedRows::Of(base.location(), base.table(), after, before));
  ARROW_RETURN_NOT_OK(CheckNoneMatches(context, std::move(rows.deleted), condition,
                                       "changed rows that this change depends on"));
  return CheckNoneMatches(context, std::move(rows.inserted), condition,
                          "added rows that this change should have seen");
}

/// The rows that both sides mask in a file, provided that each only masked more, and other ones.
Result<RowSet> JoinMasks(const Location& table, const DataFile& base, const DataFile& ours,
                         const DataFile& theirs, int64_t rows) {
  ARROW_ASSIGN_OR_RAISE(const RowSet old, LoadMaskedRows(table, base.deletion_vector, rows));
  ARROW_ASSIGN_OR_RAISE(RowSet joined, LoadMaskedRows(table, ours.deletion_vector, rows));
  ARROW_ASSIGN_OR_RAISE(const RowSet other, LoadMaskedRows(table, theirs.deletion_vector, rows));
  joined.Exclude(old);
  if (joined.Intersects(other) || old.Intersects(other.Complement(rows)))
    return Conflict("changed the same rows");
  joined.Include(other);
  return joined;
}

/// Makes our changes to each file that the winners masked too start from theirs.
Status FollowMasks(const Context& context, const Snapshot& base, const Fates& fates,
                   ChangeSet& ours) {
  std::map<std::string, DataFile*> our_adds;
  for (DataFile& file : ours.adds) our_adds[file.path] = &file;
  std::optional<DeletionVectorFile> vectors;
  for (DataFile& removed : ours.removes) {
    const auto fate = fates.find(base.location().NameOf(removed.path));
    if (fate == fates.end()) continue;
    const std::optional<DataFile>& theirs = fate->second.live;
    const auto masked = our_adds.find(removed.path);
    const auto rows = masked != our_adds.end() ? masked->second->CountRecords() : std::nullopt;
    if (!theirs || !rows) return Conflict("changed a file that this change removes");
    ARROW_ASSIGN_OR_RAISE(const RowSet joined,
                          JoinMasks(base.location(), removed, *masked->second, *theirs, *rows));
    if (!vectors) vectors.emplace(context);
    removed = *theirs;
    *masked->second = joined.size() < *rows ? vectors->Mask(*theirs, *rows, joined) : DataFile();
  }
  if (!vectors) return Status::OK();
  std::erase_if(ours.adds, [](const DataFile& file) { return file.path.empty(); });
  const auto staged = std::make_shared<StagedFiles>(base.location(), base.table());
  ARROW_RETURN_NOT_OK(staged->Put(vectors->path(), vectors->bytes()));
  ours.Take(staged, ours.adds);
  return Status::OK();
}

Status CheckOtherJobs(const Location& table, std::span<const LogEntry> winners,
                      const ChangeSet& ours) {
  const auto job = ours.user_metadata.find(kJobKey);
  if (job == ours.user_metadata.end()) return Status::OK();
  for (const LogEntry& winner : winners) {
    ARROW_ASSIGN_OR_RAISE(const Json info, ReadCommitInfo(table, winner.file.name));
    if (info[kJobKey].Serialize() == job->second) return Conflict("committed the same job");
  }
  return Status::OK();
}

Status FollowWinners(const Context& context, const Snapshot& base, int64_t latest,
                     const ReadSet& reads, ChangeSet& changes) {
  std::vector<LogEntry> winners;
  for (int64_t version = base.version() + 1; version <= latest; ++version)
    winners.push_back({version, version, {LogName(version, ".json")}});
  ARROW_ASSIGN_OR_RAISE(const TableActions actions,
                        ReadTableActions(context, base.location(), winners));
  ARROW_RETURN_NOT_OK(CheckTableActions(actions, changes, reads));
  ARROW_RETURN_NOT_OK(CheckOtherJobs(base.location(), winners, changes));
  if (!reads.reads_rows() && changes.removes.empty()) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(const auto runs,
                        ReadFileActions(context, base.location(), winners, Detail::kAll));
  const Fates fates = FatesOf(base.location(), runs);
  ARROW_RETURN_NOT_OK(CheckRows(context, base, fates, changes, reads));
  return FollowMasks(context, base, fates, changes);
}

}  // namespace

Status Rebase(const Context& context, const Snapshot* base, const Snapshot& latest,
              const ReadSet& reads, ChangeSet& changes) {
  if (base == nullptr) return Conflict("created the table");
  if (latest.version() < base->version()) return Conflict("took commits out of the log");
  if (latest.version() > base->version() && reads.exact_version) {
    return Conflict(
        fmt::format("moved the table from version {} to {}", base->version(), latest.version()));
  }
  const Status status = FollowWinners(context, *base, latest.version(), reads, changes);
  return Is(status, ErrorCode::kFileNotFound)
             ? Conflict("made commits that have since been cleaned from the log")
             : status;
}

}  // namespace ebro
