#include "upkeep/sweep.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <arrow/type.h>

#include "base/object_tree.h"
#include "log/table_log.h"
#include "protocol/partition_values.h"
#include "protocol/properties.h"
#include "txn/state_files.h"

namespace ebro {
namespace {

/// Spark's record of how far vacuums have come.
constexpr std::string_view kLastVacuum = "_last_vacuum_info";
constexpr const char* kLastExpired = "latestCommitVersionOutsideOfRetentionWindow";

/// How long a writer may take between storing a file and committing it.
constexpr int64_t kInFlightMs = 7 * kDayMs;

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Whether a writer may have left a file that no commit names. Any other is somebody's own.
bool MayBeStray(std::string_view path) {
  return path.ends_with(".parquet") || path.ends_with(".bin") || path.ends_with(".tmp") ||
         path.starts_with(kStateDirectory) || path.starts_with("_delta_index/");
}

}  // namespace

std::vector<std::string> DirectoriesOf(std::string_view path) {
  std::vector<std::string> directories;
  for (size_t end = path.find('/'); end != path.npos; end = path.find('/', end + 1))
    directories.emplace_back(path.substr(0, end));
  return directories;
}

Sweep::Sweep(const Context& context, SnapshotPtr base, const VacuumPlan& plan, int64_t cutoff_ms)
    : context_(context),
      base_(std::move(base)),
      table_(base_->location()),
      is_lite_(plan.lite),
      cutoff_ms_(cutoff_ms),
      orphan_cutoff_ms_(plan.assume_no_writers
                            ? cutoff_ms
                            : std::min(cutoff_ms, context.clock().NowMs() - kInFlightMs)),
      ledger_(table_) {}

Status Sweep::Run() {
  ARROW_ASSIGN_OR_RAISE(const auto state, base_->Files(context_, Detail::kAll));
  ARROW_RETURN_NOT_OK(ledger_.Note(*state));
  ARROW_RETURN_NOT_OK(ledger_.SpareState(base_->actions()));
  ARROW_ASSIGN_OR_RAISE(loans_, Loans::Read(table_.store(), table_.root(), orphan_cutoff_ms_));
  ARROW_ASSIGN_OR_RAISE(listing_, Listing::Read(table_, 0));
  if (is_lite_) {
    ARROW_ASSIGN_OR_RAISE(const int64_t first, FirstUnswept());
    ARROW_RETURN_NOT_OK(ReadCommits(first));
  }
  ARROW_RETURN_NOT_OK(is_lite_ && table_.is_remote() ? FindNamed() : Walk());
  // Checkpoints forget change files at once, and tombstones after the table's own retention.
  if (std::ranges::any_of(files, [&](auto& it) { return !ledger_.entries().contains(it.name); }))
    ARROW_RETURN_NOT_OK(ReadCommits(LastCommitBy(orphan_cutoff_ms_ - kInFlightMs) + 1));
  KeepExpired();
  return Status::OK();
}

Status Sweep::CatchUp(int64_t version) {
  ARROW_ASSIGN_OR_RAISE(loans_, Loans::Read(table_.store(), table_.root(), orphan_cutoff_ms_));
  ARROW_RETURN_NOT_OK(VisitAllCommits(context_, *base_, base_->version() + 1, version,
                                      std::bind_front(&FileLedger::Spare, &ledger_)));
  KeepExpired();
  return Status::OK();
}

Status Sweep::Record() const {
  for (const std::string& path : loans_.ended) ARROW_RETURN_NOT_OK(table_.store().Delete(path));
  const int64_t version = LastCommitBy(cutoff_ms_);
  if (version < 0) return Status::OK();
  return table_.store().Put(
      LogPath(table_, kLastVacuum),
      JsonWriter().BeginObject().Field(kLastExpired, version).EndObject().Finish());
}

int64_t Sweep::LastCommitBy(int64_t time_ms) const {
  int64_t last = -1;
  for (const auto& [version, commit] : listing_.commits) {
    if (commit.modified_ms > time_ms || version > base_->version()) break;
    last = version;
  }
  return last;
}

Result<int64_t> Sweep::FirstUnswept() const {
  const std::string text = table_.store().Get(LogPath(table_, kLastVacuum)).ValueOr("{}");
  const int64_t last = Json::Parse(text).ValueOr(Json())[kLastExpired].integer().value_or(-1);
  if (!listing_.commits.empty() && listing_.commits.begin()->first - 1 > last) {
    return Error(ErrorCode::kInvalidArgument,
                 "commits have been cleaned from the log since the last vacuum, so a lite one "
                 "would miss their files; run a full one");
  }
  return std::min(last, base_->version()) + 1;
}

Status Sweep::FollowStateAfter(int64_t version) {
  if (StateFilesOf(base_->actions()).empty()) return Status::OK();
  if (version < 0 ? !listing_.commits.contains(0) : listing_.SegmentsFor(version, 1).empty()) {
    const auto next = listing_.checkpoints.upper_bound(version);
    version = next != listing_.checkpoints.end() ? std::min(next->first, base_->version())
                                                 : base_->version();
  }
  if (version < 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr before, TableLog(table_).At(context_, version));
  ledger_.FollowState(before->actions());
  return Status::OK();
}

Status Sweep::ReadCommits(int64_t first) {
  ARROW_RETURN_NOT_OK(FollowStateAfter(first - 1));
  return VisitCommits(
      context_, *base_, listing_, first, base_->version(),
      [this](const LoggedCommit& commit) { return ledger_.Note(commit); }, Adds::kSkipped);
}

bool Sweep::IsVisible(std::string_view path) const {
  const bool is_directory = absl::ConsumeSuffix(&path, "/");
  const std::string_view name = BaseName(path);
  if (is_directory && path == "metadata") return false;  // Iceberg's.
  if (!name.starts_with('.') && !name.starts_with('_')) return !name.empty();
  const auto is_partition = [&](const std::string& column) {
    return name.starts_with(absl::StripSuffix(PartitionDirectory(column, ""), "/"));
  };
  return is_directory &&
         (name == "_change_data" || name == "_delta_index" || path == kStateDirectory ||
          std::ranges::any_of(base_->table()->metadata.partition_columns, is_partition));
}

Status Sweep::Walk() {
  std::vector<std::string> other_tables;
  const auto wanted = [&](std::string_view path) {
    if (absl::ConsumeSuffix(&path, "/_delta_log/")) {
      other_tables.emplace_back(path);
      return false;
    }
    if (!IsVisible(path)) return false;
    if (path.ends_with('/')) return true;
    const auto entry = ledger_.entries().find(std::string(path));
    if (entry == ledger_.entries().end()) return !is_lite_ && MayBeStray(path);
    entry->second.is_seen = true;
    return entry->second.needed_until_ms <= cutoff_ms_;
  };
  ARROW_ASSIGN_OR_RAISE(files, table_.store().ListTree(table_.root(), wanted));
  std::erase_if(files, [](const ObjectInfo& file) { return file.size < 0; });
  SpareTables(other_tables);
  return Status::OK();
}

Status Sweep::FindNamed() {
  const ObjectStore::Wanted visible = [this](std::string_view path) { return IsVisible(path); };
  ObjectTree tree(visible);
  for (auto& [path, entry] : ledger_.entries()) {
    // To some services, a backslash is a slash.
    entry.is_seen = !absl::StrContains(path, '\\') && tree.Wants(path);
    if (entry.is_seen && entry.needed_until_ms <= cutoff_ms_) files.push_back({path});
  }
  ARROW_RETURN_NOT_OK(table_.ForRequests(context_).ForEach(files.size(), 0, [&](size_t i) {
    const Result<ObjectInfo> found = table_.store().Stat(table_.PathOf(files[i].name));
    files[i].size = found.ok() ? found->size : -1;
    return Is(found.status(), ErrorCode::kFileNotFound) ? Status::OK() : found.status();
  }));
  std::erase_if(files, [](const ObjectInfo& file) { return file.size < 0; });
  std::set<std::string> distinct;
  for (const ObjectInfo& file : files)
    std::ranges::move(DirectoriesOf(file.name), std::inserter(distinct, distinct.end()));
  std::vector directories(distinct.begin(), distinct.end());
  ARROW_RETURN_NOT_OK(table_.ForRequests(context_).ForEach(directories.size(), 0, [&](size_t i) {
    const auto log =
        table_.store().List(table_.PathOf(fmt::format("{}/{}", directories[i], kLogDirectory)), "");
    if (log.ok() && log->empty()) directories[i].clear();
    return log.status();
  }));
  std::erase(directories, "");
  SpareTables(directories);
  return Status::OK();
}

void Sweep::SpareTables(const std::vector<std::string>& roots) {
  for (const std::string& root : roots)
    std::erase_if(files, [prefix = root + "/"](const ObjectInfo& file) {
      return file.name.starts_with(prefix);
    });
}

void Sweep::KeepExpired() {
  // A needed file that is not where the log says may be here by another way: a link, a second
  // mount, or another spelling.
  std::set<std::string_view> elsewhere;
  for (const auto& [path, entry] : ledger_.entries()) {
    if (!entry.is_seen && entry.needed_until_ms > cutoff_ms_) elsewhere.insert(BaseName(path));
  }
  std::erase_if(files, [&](const ObjectInfo& file) {
    const auto entry = ledger_.entries().find(file.name);
    return elsewhere.contains(BaseName(file.name)) || loans_.files.contains(file.name) ||
           (entry != ledger_.entries().end() ? entry->second.needed_until_ms > cutoff_ms_
                                             : file.modified_ms > orphan_cutoff_ms_);
  });
  std::ranges::sort(files, {}, &ObjectInfo::name);
}

}  // namespace ebro
