#include "log/table_log.h"

#include <algorithm>

namespace ebro {
namespace {

Status NotATable() {
  return Error(
      ErrorCode::kTableNotFound,
      "not a Delta table: there are no commits in {}; check the path, or write to create it",
      kLogDirectory);
}

bool Holds(const Listing& listing, const LogSegment& segment) {
  const std::string& etag = segment.anchor().etag;
  if (const auto commit = listing.commits.find(segment.version); commit != listing.commits.end()) {
    return commit->second.etag == etag;
  }
  const auto checkpoint = listing.checkpoints.find(segment.version);
  return checkpoint != listing.checkpoints.end() && checkpoint->second.parts[0].etag == etag;
}

Status ExplainMissing(const Listing& listing, int64_t version, int64_t latest) {
  if (version < 0 || version > latest) {
    return Error(ErrorCode::kVersionNotFound, "there is no version {}; the latest is {}", version,
                 latest);
  }
  const auto next = listing.checkpoints.upper_bound(version);
  if (next != listing.checkpoints.end()) {
    return Error(ErrorCode::kVersionNotFound,
                 "version {} has been cleaned from the log; the next that can be read is {}",
                 version, next->first);
  }
  int64_t missing = version;
  while (listing.commits.contains(missing)) --missing;
  return Error(ErrorCode::kCorruptTable,
               "the log lacks commit {}, and no later checkpoint stands in for it", missing);
}

/// Only its checksum is left to tell of a newest commit that has been lost.
Status CheckIsNewest(const Snapshot& snapshot, const Listing& listing) {
  const Location& table = snapshot.location();
  const int64_t next = snapshot.version() + 1;
  if (!listing.checksums.contains(next) || table.managed() != nullptr) return Status::OK();
  const std::optional<Checksum> checksum = ReadChecksum(table, next);
  // It may be of an earlier table at the path, or the listing may have just missed the commit.
  if (!checksum || checksum->actions.metadata->id != snapshot.table()->metadata.id ||
      !Is(table.store().Stat(LogPath(table, LogName(next, ".json"))).status(),
          ErrorCode::kFileNotFound))
    return Status::OK();
  const Result<Listing> later = Listing::Read(table, next);
  if (later.ok() && later->latest_version()) return Status::OK();  // It has been cleaned meanwhile.
  return Error(ErrorCode::kCorruptTable,
               "{}/{} is missing, and its checksum is there; restore it from a backup, or delete "
               "{} to go on without it",
               kLogDirectory, LogName(next, ".json"), LogName(next, ".crc"));
}

}  // namespace

Result<SnapshotPtr> TableLog::Load(const Context& context, std::optional<int64_t> version) {
  const Location location = location_.WithNewCache();
  // A short log needs no hint, so the two are asked for at once.
  Job<Result<int64_t>> asking(location.requests(),
                              [&] { return ReadCheckpointHint(location).value_or(0); });
  ARROW_ASSIGN_OR_RAISE(const auto all,
                        location.store().ListIfShort(location.PathOf(kLogDirectory)));
  ARROW_ASSIGN_OR_RAISE(const int64_t hint, all ? 0 : asking.Wait());
  for (int64_t first = hint > 0 && hint <= version.value_or(hint) ? hint : 0;; first = 0) {
    ARROW_ASSIGN_OR_RAISE(const Listing listing,
                          all ? Listing::Of(location, 0, *all) : Listing::Read(location, first));
    const auto latest = listing.latest_version();
    if (latest && version.value_or(0) >= 0) {
      auto segments = listing.SegmentsFor(version.value_or(*latest), 1);
      if (!segments.empty()) {
        ARROW_ASSIGN_OR_RAISE(
            SnapshotPtr snapshot,
            Snapshot::Load(context, location, listing, std::move(segments[0]), nullptr));
        if (!version) ARROW_RETURN_NOT_OK(CheckIsNewest(*snapshot, listing));
        return snapshot;
      }
    }
    if (first > 0) continue;
    if (!latest) return nullptr;
    return ExplainMissing(listing, version.value_or(*latest), *latest);
  }
}

Result<SnapshotPtr> TableLog::Refresh(const Context& context, const SnapshotPtr& known) {
  ARROW_ASSIGN_OR_RAISE(Listing listing, Listing::Read(location_, known->version()));
  const auto latest = listing.latest_version();
  if (!latest || !Holds(listing, known->segment())) return nullptr;
  const bool same_checkpoint =
      listing.checkpoints.empty() ||
      listing.checkpoints.rbegin()->first == known->segment().checkpoint_version();
  if (*latest == known->version() && same_checkpoint) return known;
  listing.Include(known->segment());
  auto segments = listing.SegmentsFor(*latest, 1);
  if (segments.empty()) return nullptr;
  return Snapshot::Load(context, known->location(), listing, std::move(segments[0]), known);
}

Result<SnapshotPtr> TableLog::LatestIfAny(const Context& context) {
  const SnapshotPtr known = Known();
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest,
                        known ? Refresh(context, known) : Load(context, std::nullopt));
  if (latest) Remember(latest);
  if (latest || !known) return latest;

  ARROW_ASSIGN_OR_RAISE(latest, Load(context, std::nullopt));
  if (!latest)
    return Error(ErrorCode::kTableNotFound, "the table has been deleted since it was opened");
  if (latest->table()->metadata.id != known->table()->metadata.id) {
    return Error(ErrorCode::kTableReplaced,
                 "another table has taken this one's place since it was opened; open it again");
  }
  std::lock_guard lock(mutex_);
  return newest_ = latest;
}

Result<SnapshotPtr> TableLog::Latest(const Context& context) {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, LatestIfAny(context));
  if (!latest) return NotATable();
  return latest;
}

Result<SnapshotPtr> TableLog::At(const Context& context, int64_t version) {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, Load(context, version));
  if (!snapshot) return NotATable();
  return snapshot;
}

SnapshotPtr TableLog::Known() {
  std::lock_guard lock(mutex_);
  return newest_;
}

void TableLog::Remember(const SnapshotPtr& snapshot) {
  std::lock_guard lock(mutex_);
  if (!newest_ || snapshot->version() >= newest_->version()) newest_ = snapshot;
}

}  // namespace ebro
