#include "txn/follow_up.h"

#include "log/clean_up.h"
#include "protocol/properties.h"

namespace ebro {
namespace {

FileTotals GrowthOf(const ChangeSet& changes) {
  if (changes.restates_files) return {};
  return {std::ssize(changes.adds) + changes.add_lines.files - std::ssize(changes.removes),
          SumSizes(changes.adds) + changes.add_lines.bytes - SumSizes(changes.removes)};
}

FileTotals operator+(FileTotals a, FileTotals b) { return {a.files + b.files, a.bytes + b.bytes}; }

Result<FileTotals> CountTotals(const Context& context, const Snapshot& snapshot,
                               const Snapshot& base, FileTotals growth) {
  // The writer before us may have finished its checksum by now.
  const Result<FileTotals> before = base.Totals([&]() -> Result<FileTotals> {
    if (const auto checksum = ReadChecksum(base.location(), base.version()))
      return checksum->totals;
    return MakeError(ErrorCode::kFileNotFound, "no checksum");
  });
  if (before.ok()) return *before + growth;
  ARROW_ASSIGN_OR_RAISE(const auto files, snapshot.Files(context, Detail::kLayout));
  return FileTotals{CountFiles(files->live), SumSizes(files->live)};
}

}  // namespace

Status FollowUp(const Context& context, TableLog& log, const SnapshotPtr& base,
                const ChangeSet& changes, const Stamp& stamp, ObjectInfo commit) {
  const Location table = base ? base->location() : log.location().WithNewCache();
  if (commit.etag.empty())
    ARROW_RETURN_NOT_OK(table.store().Stat(LogPath(table, commit.name)).Value(&commit));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot,
                        Snapshot::After(base, table, commit, stamp.actions));
  const FileTotals growth = GrowthOf(changes);
  if (const auto before = base ? base->totals() : FileTotals())
    ARROW_RETURN_NOT_OK(snapshot->Totals([&] { return *before + growth; }));
  log.Remember(snapshot);
  Status status = table.Eventually([context = table.is_remote() ? context.Unstoppable() : context,
                                    base, snapshot, growth, time = stamp.in_commit_timestamp_ms,
                                    id = stamp.transaction_id]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const FileTotals totals, snapshot->Totals([&] {
      return CountTotals(context, *snapshot, *base, growth);
    }));
    return WriteChecksum(snapshot->location(), snapshot->version(),
                         {snapshot->actions(), totals, time, id});
  });
  if (stamp.version > 0 && stamp.version % CheckpointInterval(snapshot->table()->properties()) == 0)
    status &= CheckpointAndClean(context, snapshot);
  return status;
}

}  // namespace ebro
