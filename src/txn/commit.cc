#include "txn/commit.h"

#include <arrow/array.h>

#include "protocol/properties.h"
#include "txn/commit_text.h"
#include "txn/committer.h"
#include "txn/conflicts.h"
#include "txn/follow_up.h"

namespace ebro {
namespace {

/// Whether the log still runs up to `base`. If a clean-up has passed it, the next version's name
/// is free although the table is far ahead, and a commit there would be lost.
Result<bool> IsStillInLog(const Location& table, const Snapshot* base) {
  if (base == nullptr) {
    ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(table, 0));
    return !listing.latest_version();
  }
  const ObjectInfo& anchor = base->segment().anchor();
  const Result<ObjectInfo> found = table.store().Stat(LogPath(table, anchor.name));
  if (Is(found.status(), ErrorCode::kFileNotFound)) return false;
  ARROW_RETURN_NOT_OK(found);
  return found->etag == anchor.etag;
}

/// The last two may have been thrown at any point.
bool MayHaveLanded(const Status& failure) {
  return Is(failure, ErrorCode::kOutcomeUnknown) || Is(failure, ErrorCode::kOutOfMemory) ||
         Is(failure, ErrorCode::kInternal);
}

/// Moves changes on from `base` to the latest version, and yields that. At least `taken` must
/// exist.
Result<SnapshotPtr> CatchUp(const Context& context, TableLog& log, const Snapshot* base,
                            int64_t taken, const ReadSet& reads, ChangeSet& changes) {
  std::optional<Job<Status>> guessing;
  if (base != nullptr && taken > base->version() && log.location().is_remote()) {
    // Reading the winners only once the listing names them would leave time for more to win.
    guessing.emplace(log.location().requests(), [&] {
      const auto after = [&](int steps) { return ObjectInfo{LogName(taken + steps, ".json")}; };
      PrefetchLogFiles(context, base->location(), std::array{after(1), after(2)});
      return Status::OK();
    });
  }
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, log.Latest(context));
  ARROW_RETURN_NOT_OK(Rebase(context, base, *latest, reads, changes));
  if (latest->version() >= taken) return latest;
  return Error(ErrorCode::kCorruptTable,
               "version {} is taken, yet the log's listing does not show it", taken);
}

/// `is_sent` is true from when a version is tried until it is known to be lost.
Result<int64_t> CommitWhenSafe(const Context& context, TableLog& log, SnapshotPtr base,
                               ChangeSet& changes, const ReadSet& reads, const Stamper& stamper,
                               int64_t deadline_ms, bool& is_sent) {
  ARROW_RETURN_NOT_OK(CheckAppendOnly(base.get(), changes));
  const std::string transaction_id = context.NewUuid();
  const bool is_remote = log.location().is_remote();
  int64_t taken = -1;
  for (int attempt = 0;; ++attempt) {
    // While files are still going up, a look at a remote log is free, and shows that it is whole.
    const bool catches_up = attempt > 0 || (is_remote && base);
    if (attempt > 0 && context.clock().NowMs() > deadline_ms) {
      return Error(ErrorCode::kConflict,
                   "other writers won every commit for {} minutes; nothing was committed",
                   kCommitTimeoutMs / 60'000);
    }
    if (attempt > 1) context.BackOff(attempt - 1);
    const int64_t looked_at = context.clock().NowMs();
    if (catches_up)
      ARROW_RETURN_NOT_OK(CatchUp(context, log, base.get(), taken, reads, changes).Value(&base));
    for (const auto& files : changes.staged) ARROW_RETURN_NOT_OK(files->Sync());
    ARROW_RETURN_NOT_OK(context.CheckStop());
    Stamp stamp{base ? base->version() + 1 : 0, context.clock().NowMs(), transaction_id,
                changes.actions};
    constexpr int64_t kJustNowMs = 1000;
    if (!is_remote || !catches_up || std::abs(stamp.timestamp_ms - looked_at) > kJustNowMs) {
      ARROW_ASSIGN_OR_RAISE(const bool in_log, IsStillInLog(log.location(), base.get()));
      if (!in_log) continue;
    }
    ARROW_RETURN_NOT_OK(stamper(base.get(), changes, stamp));
    ARROW_ASSIGN_OR_RAISE(const std::string text, FormatCommit(changes, reads, stamp));
    is_sent = true;
    ARROW_ASSIGN_OR_RAISE(
        const auto commit,
        Publish(context, base ? base->location() : log.location(), base.get(), stamp, text));
    taken = stamp.version;
    is_sent = commit.has_value();
    if (!commit) continue;
    const Status status = CatchAs(ErrorCode::kInternal, [&] {
      return FollowUp(context, log, base, changes, stamp, *commit);
    });
    if (!status.ok()) {
      context.Warn(fmt::format(
          "{}: version {} is committed, but its checksum or checkpoint is not written: {}",
          log.location().name(), stamp.version, status.message()));
    }
    return stamp.version;
  }
}

}  // namespace

Status CheckAppendOnly(const Snapshot* base, const ChangeSet& changes) {
  if (base == nullptr || changes.removes.empty() || !changes.data_change ||
      !BooleanProperty(base->table()->properties(), property::kAppendOnly)) {
    return Status::OK();
  }
  return Error(ErrorCode::kConstraintViolation,
               "the table is append-only ({} is true), so its rows cannot be replaced or removed",
               property::kAppendOnly);
}

Result<int64_t> Commit(const Context& context, TableLog& log, SnapshotPtr base, ChangeSet changes,
                       const ReadSet& reads, const Stamper& stamper,
                       std::optional<int64_t> deadline_ms) {
  context.ReleaseMemory();  // The rest waits for the store.
  const bool is_blind_append = changes.removes.empty() && !reads.reads_rows();
  if (!deadline_ms)
    deadline_ms = is_blind_append ? INT64_MAX : context.clock().NowMs() + kCommitTimeoutMs;
  bool is_sent = false;
  Result<int64_t> version = CatchAs(ErrorCode::kInternal, [&] {
    return CommitWhenSafe(context, log, std::move(base), changes, reads, stamper, *deadline_ms,
                          is_sent);
  });
  if (version.ok() || (is_sent && MayHaveLanded(version.status()))) {
    for (const auto& files : changes.staged) files->Keep();
  }
  return version;
}

}  // namespace ebro
