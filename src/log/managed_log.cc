#include "log/managed_log.h"

#include <algorithm>

#include <absl/strings/strip.h>

#include "log/listing.h"

namespace ebro {
namespace {

/// A commit must keep its tag when it is published. The catalog vouches for which table it is of.
constexpr const char* kCommitTag = "ratified";

bool IsCommit(std::string_view name) {
  const std::optional<int64_t> version = VersionOf(name);
  return version && name == LogName(*version, ".json");
}

ObjectInfo AsPublished(const StagedCommit& commit) {
  return {LogName(commit.version, ".json"), commit.size, commit.timestamp_ms, kCommitTag};
}

}  // namespace

Location ManagedLog::Over(const Location& plain, std::shared_ptr<Committer> committer) {
  const auto log = std::make_shared<ManagedLog>(plain, std::move(committer));
  return plain.Through(log, log.get());
}

RatifiedCommits ManagedLog::Known() {
  std::lock_guard lock(mutex_);
  return known_;
}

bool ManagedLog::Permits(Upkeep upkeep) { return Known().permitted.contains(upkeep); }

Status ManagedLog::Refresh() {
  ARROW_ASSIGN_OR_RAISE(RatifiedCommits loaded, committer_->Load());
  std::ranges::sort(loaded.commits, {}, &StagedCommit::version);
  for (const StagedCommit& commit : loaded.commits) {
    if (commit.file_name.contains('/'))
      return Error(ErrorCode::kCorruptTable, "the catalog's commit {} is not a staged file",
                   commit.version);
  }
  std::lock_guard lock(mutex_);
  if (loaded.latest_version >= known_.latest_version) known_ = std::move(loaded);
  return Status::OK();
}

std::string ManagedLog::StagedPath(const StagedCommit& commit) const {
  return LogPath(plain_, "_staged_commits/" + commit.file_name);
}

std::optional<int64_t> ManagedLog::CommitAt(std::string_view path) const {
  return absl::ConsumePrefix(&path, LogPath(plain_, "")) && IsCommit(path) ? VersionOf(path)
                                                                           : std::nullopt;
}

Result<std::optional<StagedCommit>> ManagedLog::FindStaged(int64_t version) {
  if (version > Known().latest_version) ARROW_RETURN_NOT_OK(Refresh());
  const RatifiedCommits known = Known();
  if (version > known.latest_version)
    return Error(ErrorCode::kFileNotFound, "the catalog has no commit {}", version);
  const auto found = std::ranges::find(known.commits, version, &StagedCommit::version);
  return found != known.commits.end() ? std::optional(*found) : std::nullopt;
}

Result<std::string> ManagedLog::Resolve(const std::string& path) {
  const std::optional<int64_t> version = CommitAt(path);
  if (!version) return path;
  ARROW_ASSIGN_OR_RAISE(const auto staged, FindStaged(*version));
  return staged ? StagedPath(*staged) : path;
}

Result<std::vector<ObjectInfo>> ManagedLog::List(const std::string& directory,
                                                 std::string_view first_name) {
  if (directory != plain_.PathOf(kLogDirectory)) return store().List(directory, first_name);
  // The catalog comes first: what it has forgotten by then is in the directory.
  ARROW_RETURN_NOT_OK(Refresh());
  const RatifiedCommits known = Known();
  ARROW_ASSIGN_OR_RAISE(std::vector<ObjectInfo> listed, store().List(directory, first_name));
  std::map<std::string, ObjectInfo> files;
  for (ObjectInfo& file : listed) {
    if (IsCommit(file.name)) file.etag = kCommitTag;
    if (VersionOf(file.name) <= known.latest_version) files[file.name] = file;
  }
  for (const StagedCommit& commit : known.commits) {
    const ObjectInfo file = AsPublished(commit);
    if (file.name >= first_name) files[file.name] = file;
  }
  listed.clear();
  for (auto& [name, file] : files) listed.push_back(std::move(file));
  return listed;
}

Result<ObjectInfo> ManagedLog::Stat(const std::string& path) {
  const std::optional<int64_t> version = CommitAt(path);
  if (!version) return store().Stat(path);
  ARROW_ASSIGN_OR_RAISE(const auto staged, FindStaged(*version));
  if (staged) return AsPublished(*staged);
  ARROW_ASSIGN_OR_RAISE(ObjectInfo file, store().Stat(path));
  file.etag = kCommitTag;
  return file;
}

Result<std::string> ManagedLog::Get(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const std::string stored, Resolve(path));
  return store().Get(stored);
}

Result<std::unique_ptr<ObjectReader>> ManagedLog::Open(const std::string& path, int64_t size_hint) {
  ARROW_ASSIGN_OR_RAISE(const std::string stored, Resolve(path));
  return store().Open(stored, size_hint);
}

Status ManagedLog::Sync(const std::string& directory, std::span<const std::string> paths) {
  // A commit is durable once it is ratified.
  return directory == plain_.PathOf(kLogDirectory) ? Status::OK() : store().Sync(directory, paths);
}

Status ManagedLog::PutIfAbsent(const std::string& path, std::string_view bytes,
                               Durability durability) {
  if (CommitAt(path)) return Error(ErrorCode::kInternal, "a commit must go through the catalog");
  // Checkpoints and compactions may only be of published commits.
  if (path.starts_with(LogPath(plain_, "")) && !path.ends_with(".crc"))
    ARROW_RETURN_NOT_OK(PublishAll());
  return store().PutIfAbsent(path, bytes, durability);
}

Status ManagedLog::PutOnce(const std::string& path, std::string_view bytes) {
  Status status = store().PutIfAbsent(path, bytes, Durability::kSyncedWithParents);
  if (!Is(status, ErrorCode::kFileExists)) return status;
  ARROW_ASSIGN_OR_RAISE(const std::string stored, store().Get(path));
  if (stored != bytes)
    return Error(ErrorCode::kCorruptTable, "{} is not the commit that the catalog has", path);
  const size_t slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  return store().Sync(path.substr(0, slash), {&name, 1});
}

Status ManagedLog::PublishAll() {
  const std::vector<StagedCommit> commits = Known().commits;
  if (commits.empty()) return Status::OK();
  for (const StagedCommit& commit : commits) {
    ARROW_ASSIGN_OR_RAISE(const std::string text, store().Get(StagedPath(commit)));
    ARROW_RETURN_NOT_OK(PutOnce(LogPath(plain_, AsPublished(commit).name), text));
  }
  const int64_t last = commits.back().version;
  std::ignore = committer_->NotePublished(last);  // Otherwise the next writer tells it.
  std::lock_guard lock(mutex_);
  std::erase_if(known_.commits, [&](const StagedCommit& it) { return it.version <= last; });
  return Status::OK();
}

Result<std::string> ManagedLog::Propose(const Proposal& proposal, std::string_view text) {
  const StagedCommit& commit = proposal.commit;
  const std::string path =
      commit.version == 0 ? LogPath(plain_, AsPublished(commit).name) : StagedPath(commit);
  ARROW_RETURN_NOT_OK(PutOnce(path, text));
  Status status = committer_->Ratify(proposal);
  if (status.ok()) {
    std::lock_guard lock(mutex_);
    if (commit.version > known_.latest_version) {
      known_.latest_version = commit.version;
      if (commit.version > 0) known_.commits.push_back(commit);
    }
  } else if (Is(status, ErrorCode::kFileExists)) {
    // A file that has lost is of no use, but "taken" may also be the answer to a second try.
    const auto winner = FindStaged(commit.version).ValueOr(std::nullopt);
    if (winner && winner->file_name != commit.file_name) std::ignore = store().Delete(path);
    return status;
  }
  // A catalog takes no more commits while too many are unpublished. If this fails, they still
  // count.
  std::ignore = CatchAs(ErrorCode::kIo, [&] { return PublishAll(); });
  ARROW_RETURN_NOT_OK(status);
  return std::string(kCommitTag);
}

Status CheckPermitted(const Location& table, Upkeep upkeep, std::string_view what) {
  if (table.managed() != nullptr) ARROW_RETURN_NOT_OK(table.managed()->Refresh());
  if (IsPermitted(table, upkeep)) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature,
               "the table is catalog-managed, and its catalog does not permit {}", what);
}

bool IsPermitted(const Location& table, Upkeep upkeep) {
  return table.managed() == nullptr || table.managed()->Permits(upkeep);
}

}  // namespace ebro
