#include "log/snapshot.h"

#include <algorithm>
#include <ranges>

#include "log/json_log.h"
#include "log/replay.h"
#include "protocol/features.h"

namespace ebro {
namespace {

std::span<const LogEntry> EntriesAfter(const LogSegment& segment, int64_t version) {
  return {std::ranges::upper_bound(segment.entries, version, {}, &LogEntry::last_version),
          segment.entries.end()};
}

/// Runs `work` on a segment. If a file of it is damaged or has been cleaned away, tries the other
/// ways to make up the same version.
template <typename Work>
std::invoke_result_t<Work, LogSegment> OnAnySegment(const Location& location,
                                                    const LogSegment& segment, Work work) {
  constexpr size_t kMostTries = 4;
  auto first = work(segment);
  if (!IsDamagedOrMissing(first.status())) return first;
  ARROW_ASSIGN_OR_RAISE(Listing listing, Listing::Read(location, 0));
  listing.compactions.clear();
  const bool compacted = std::ranges::any_of(segment.entries, [](const LogEntry& entry) {
    return entry.first_version < entry.last_version;
  });
  for (const LogSegment& other : listing.SegmentsFor(segment.version, kMostTries)) {
    if ((other.checkpoint_version() == segment.checkpoint_version() && !compacted) ||
        other.anchor().etag != segment.anchor().etag)
      continue;
    if (auto result = work(other); !IsDamagedOrMissing(result.status())) return result;
  }
  return first;
}

/// So many files of a remote log are read as fast as one.
constexpr size_t kFewEntries = 16;

/// Asks a remote store at once for what a version's actions, and then its files, are read from.
void PrefetchSegment(const Context& context, const Location& location, const LogSegment& segment,
                     int64_t after_version, std::vector<ObjectInfo> files = {}) {
  constexpr size_t kMostEntries = 128;
  if (!location.is_remote()) return;
  if (segment.checkpoint && after_version < segment.checkpoint->version &&
      segment.checkpoint->parts.size() == 1)
    files.push_back(segment.checkpoint->parts[0]);
  int64_t bytes = 0;
  for (const LogEntry& entry :
       EntriesAfter(segment, after_version) | std::views::take(kMostEntries)) {
    bytes += entry.file.size;
    if (bytes <= 2 * ObjectCache::kLargestObject) files.push_back(entry.file);
  }
  PrefetchLogFiles(context, location, files);
}

/// Unset if it describes something else than its commit, as one does that has been copied about or
/// that an earlier table at the path left behind.
std::optional<Checksum> ReadOwnChecksum(const Context& context, const Location& location,
                                        const Listing& listing, int64_t version) {
  const auto commit = listing.commits.find(version);
  if (commit == listing.commits.end()) return ReadChecksum(location, version);
  const ObjectInfo& file = listing.checksums.at(version);
  if (file.modified_ms < commit->second.modified_ms) return std::nullopt;
  // A remote store's times are coarse, and its checksums may come late.
  if (!location.is_remote() || commit->second.size > ObjectCache::kLargestObject)
    return ReadChecksum(location, version);
  PrefetchLogFiles(context, location, std::array{file, commit->second});
  std::optional<Checksum> checksum = ReadChecksum(location, version);
  const auto id = ReadCommitInfo(location, commit->second.name).ValueOr(Json())["txnId"].string();
  return checksum && checksum->transaction_id == id ? checksum : std::nullopt;
}

/// For a checksum that does not count `files`. Only that shows where another writer's commit is cut
/// at the end of a line. Ours count their own actions, and their checksums may inherit a fault.
Status CheckMiscount(const Location& location, int64_t version, int64_t files) {
  const std::optional<Checksum> checksum = ReadChecksum(location, version);
  const std::string name = LogName(version, ".json");
  const Json info = ReadCommitInfo(location, name).ValueOr(Json());
  if (!checksum || !checksum->transaction_id ||
      checksum->transaction_id != info["txnId"].string() || !info[kActionCount].is_null())
    return Status::OK();
  return Error(ErrorCode::kCorruptTable,
               "the log has {} files where {}/{} counts {}, so {} or an earlier commit is cut "
               "short; if the checksum is at fault, delete it",
               files, kLogDirectory, LogName(version, ".crc"), checksum->totals.files, name);
}

}  // namespace

Result<SnapshotPtr> Snapshot::Load(const Context& context, const Location& location,
                                   const Listing& listing, LogSegment segment,
                                   const SnapshotPtr& earlier) {
  std::shared_ptr<Snapshot> snapshot(new Snapshot(location, std::move(segment)));
  ARROW_RETURN_NOT_OK(snapshot->LoadActions(context, listing, earlier));
  ARROW_RETURN_NOT_OK(snapshot->Complete(earlier));
  return snapshot;
}

Result<SnapshotPtr> Snapshot::After(const SnapshotPtr& earlier, const Location& location,
                                    const ObjectInfo& commit, const TableActions& actions) {
  LogSegment segment = earlier ? earlier->segment_ : LogSegment();
  ++segment.version;
  segment.commit = commit;
  segment.entries.push_back({segment.version, segment.version, commit});
  std::shared_ptr<Snapshot> snapshot(new Snapshot(location, std::move(segment)));
  if (earlier) snapshot->actions_ = earlier->actions_;
  snapshot->actions_.Apply(actions);
  ARROW_RETURN_NOT_OK(snapshot->Complete(earlier));
  return snapshot;
}

Result<SnapshotPtr> Snapshot::WithPending(const SnapshotPtr& base, const TableActions& actions,
                                          std::vector<DataFile> adds,
                                          std::vector<DataFile> removes) {
  std::shared_ptr<Snapshot> snapshot(new Snapshot(base->location_, base->segment_));
  snapshot->actions_ = base->actions_;
  snapshot->actions_.Apply(actions);
  ARROW_RETURN_NOT_OK(snapshot->Complete(base));
  snapshot->files_ = nullptr;
  snapshot->pending_ = {base, std::move(adds), std::move(removes)};
  return snapshot;
}

Result<SnapshotPtr> Snapshot::Detached(const Location& location, int64_t version,
                                       TableActions actions, const std::vector<DataFile>& files) {
  std::shared_ptr<Snapshot> snapshot(new Snapshot(location, {.version = version}));
  snapshot->actions_ = std::move(actions);
  ARROW_RETURN_NOT_OK(snapshot->Complete(nullptr));
  ARROW_ASSIGN_OR_RAISE(FileBatch batch, ToFileBatch(files));
  snapshot->files_ = std::make_shared<FileState>(version, Detail::kAll, FileList{std::move(batch)});
  return snapshot;
}

Result<FileState> Snapshot::Pending::Apply(const Context& context, Detail detail) const {
  ARROW_ASSIGN_OR_RAISE(const auto committed, base->Files(context, detail));
  ARROW_ASSIGN_OR_RAISE(FileBatch removed, ToFileBatch(removes));
  ARROW_ASSIGN_OR_RAISE(FileBatch added, ToFileBatch(adds));
  return Reconcile(context, base->location(), *committed,
                   {{std::move(removed), std::vector(removes.size(), false)},
                    {std::move(added), std::vector(adds.size(), true)}},
                   base->version(), detail);
}

// Starts from the newest of the earlier snapshot, a checksum and the checkpoint.
Status Snapshot::LoadActions(const Context& context, const Listing& listing,
                             const SnapshotPtr& earlier) {
  std::optional<int64_t> known;
  if (earlier && earlier->version() >= segment_.checkpoint_version()) {
    known = earlier->version();
    actions_ = earlier->actions_;
    if (known == version()) {
      totals_ = earlier->totals();
      claimed_files_ = earlier->claimed_files_;
    }
  }
  const auto newest = std::make_reverse_iterator(listing.checksums.upper_bound(version()));
  const bool is_short =
      location_.is_remote() && EntriesAfter(segment_, known.value_or(-1)).size() <= kFewEntries;
  if (newest != listing.checksums.rend() &&
      newest->first > known.value_or(segment_.checkpoint_version() - 1) && !(is_short && known)) {
    if (is_short) {
      std::vector<ObjectInfo> files = {newest->second};
      if (listing.commits.contains(newest->first) && newest->first == segment_.checkpoint_version())
        files.push_back(listing.commits.at(newest->first));
      PrefetchSegment(context, location_, segment_, -1, std::move(files));
    }
    if (auto checksum = ReadOwnChecksum(context, location_, listing, newest->first)) {
      if (newest->first == version()) {
        totals_ = checksum->totals;
        claimed_files_ = checksum->totals.files;
      }
      if (checksum->complete) {
        known = newest->first;
        actions_ = std::move(checksum->actions);
      }
    }
  }
  PrefetchSegment(context, location_, segment_, known.value_or(-1));
  ARROW_ASSIGN_OR_RAISE(
      actions_,
      OnAnySegment(location_, segment_, [&](const LogSegment& segment) -> Result<TableActions> {
        TableActions actions = actions_;
        const bool from_checkpoint =
            segment.checkpoint && known.value_or(-1) < segment.checkpoint->version;
        if (from_checkpoint) {
          ARROW_ASSIGN_OR_RAISE(actions,
                                ReadCheckpointActions(context, location_, *segment.checkpoint));
        }
        ARROW_ASSIGN_OR_RAISE(
            const TableActions later,
            ReadTableActions(context, location_, EntriesAfter(segment, known.value_or(-1))));
        actions.Apply(later);
        return actions;
      }));
  return Status::OK();
}

std::optional<FileTotals> Snapshot::totals() const {
  const std::unique_lock lock(*totals_mutex_, std::try_to_lock);
  return lock ? totals_ : std::nullopt;
}

Result<FileTotals> Snapshot::Totals(const std::function<Result<FileTotals>()>& count) const {
  std::lock_guard lock(*totals_mutex_);
  if (!totals_) ARROW_RETURN_NOT_OK(count().Value(&totals_));
  return totals_.value_or(FileTotals());
}

Status Snapshot::Complete(const SnapshotPtr& earlier) {
  std::erase_if(actions_.domains, [](const auto& entry) { return entry.second.removed; });
  if (!actions_.protocol) return Error(ErrorCode::kCorruptTable, "the log has no protocol action");
  // A protocol that we cannot read explains any other oddity, so it is reported first.
  if (location_.managed() == nullptr) ARROW_RETURN_NOT_OK(CheckReadableByPath(*actions_.protocol));
  ARROW_RETURN_NOT_OK(CheckReadable(*actions_.protocol));
  if (!actions_.metadata) return Error(ErrorCode::kCorruptTable, "the log has no metaData action");
  Clustering clustering;
  if (const auto found = actions_.domains.find(kClusteringDomain); found != actions_.domains.end())
    clustering = ParseClustering(found->second.configuration);
  if (earlier && earlier->table_->protocol == actions_.protocol &&
      earlier->table_->clustering == clustering && earlier->table_->metadata == actions_.metadata) {
    table_ = earlier->table_;
    // Each reuse adds a batch, so now and then the list is read afresh. A busy lock means the same.
    constexpr size_t kMostBatches = 128;
    const std::unique_lock lock(*earlier->mutex_, std::try_to_lock);
    const auto files = lock ? earlier->files_ : nullptr;
    if (files && files->version >= segment_.checkpoint_version() &&
        files->live.size() < kMostBatches)
      files_ = files;
    return Status::OK();
  }
  return TableDefinition::Make(*actions_.protocol, *actions_.metadata, std::move(clustering))
      .Value(&table_);
}

Result<FileState> Snapshot::Replay(const Context& context, const LogSegment& segment,
                                   Detail detail) const {
  if (pending_) return pending_->Apply(context, detail);
  FileState base;
  if (files_ && files_->detail >= detail && files_->version >= segment.checkpoint_version()) {
    base = *files_;
  } else if (segment.checkpoint) {
    PrefetchSegment(context, location_, segment, -1);
    ARROW_ASSIGN_OR_RAISE(base, ReadCheckpointFiles(context, location_, *segment.checkpoint, detail,
                                                    !table_->partition_columns.empty()));
  }
  if (base.version == version()) return base;
  ARROW_ASSIGN_OR_RAISE(
      const auto later,
      ReadFileActions(context, location_, EntriesAfter(segment, base.version), detail));
  return Reconcile(context, location_, base, later, version(), detail);
}

void Snapshot::PrefetchFiles(const Context& context) const {
  std::unique_lock lock(*mutex_, std::try_to_lock);
  if (!lock || files_) return;
  lock.unlock();
  PrefetchSegment(context, location_, segment_, -1);
}

Result<std::shared_ptr<const FileState>> Snapshot::Files(const Context& context,
                                                         Detail detail) const {
  std::lock_guard lock(*mutex_);
  if (!files_ || files_->version != version() || files_->detail < detail) {
    ARROW_ASSIGN_OR_RAISE(FileState files,
                          OnAnySegment(location_, segment_, [&](const LogSegment& segment) {
                            return Replay(context, segment, detail);
                          }));
    // Other engines read a log without any file as empty, whatever its checksum says.
    if (const int64_t count = CountFiles(files.live);
        count > 0 && claimed_files_ && count != claimed_files_)
      ARROW_RETURN_NOT_OK(CheckMiscount(location_, version(), count));
    files_ = std::make_shared<const FileState>(std::move(files));
  }
  return files_;
}

}  // namespace ebro
