#include "stream/batcher.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "log/commit_times.h"
#include "ops/schema_evolution.h"
#include "protocol/compatibility.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "scan/change_feed.h"
#include "scan/scanner.h"

namespace ebro {
namespace {

Status Replaced() {
  return Error(ErrorCode::kTableReplaced,
               "this is not the table that the stream has been reading, or it has been replaced; "
               "start a new stream, and give a job a new name");
}

Status AsVacuumed(const Status& status) {
  if (!Is(status, ErrorCode::kFileNotFound) && !Is(status, ErrorCode::kVersionNotFound))
    return status;
  return Error(ErrorCode::kDataVacuumed,
               "{}. The stream has fallen behind the table's retention, and must start anew",
               status.message());
}

class BatchRows final : public arrow::RecordBatchReader {
 public:
  explicit BatchRows(std::shared_ptr<arrow::RecordBatchReader> rows) : rows_(std::move(rows)) {}

  SchemaPtr schema() const override { return rows_->schema(); }
  Status ReadNext(BatchPtr* batch) override { return AsVacuumed(rows_->ReadNext(batch)); }
  Status Close() override { return rows_->Close(); }

 private:
  std::shared_ptr<arrow::RecordBatchReader> rows_;
};

bool SameColumns(const TableDefinition& a, const TableDefinition& b) {
  return &a == &b || (a.row_schema->Equals(*b.row_schema) && ReadsAs(a, b));
}

bool ChangesRows(const LoggedCommit& commit) {
  return !commit.removes.empty() && !commit.IsIdleMerge();
}

}  // namespace

/// A batch in the making.
class Batcher::Draft {
 public:
  Draft(const SourceOptions& options, SourceOffset from)
      : next(std::move(from)), options_(options) {}

  int64_t files() const { return files_; }

  /// Takes as many of a commit's new files as fit, from `next` on. Yields whether that was all.
  Result<bool> TakeSome(int64_t timestamp_ms, std::span<const DataFile> adds) {
    if (next.index > std::ssize(adds))
      return Error(ErrorCode::kInvalidArgument, "the offset is past the files of version {}",
                   next.version);
    LoggedCommit part{next.version, timestamp_ms};
    for (; next.index < std::ssize(adds) && Admits(1, adds[next.index].size); ++next.index)
      part.adds.push_back(adds[next.index]);
    parts_.push_back(std::move(part));
    return next.index == std::ssize(adds);
  }

  /// An update's old and new rows must not be parted. Yields whether the commit fitted.
  bool TakeWhole(const LoggedCommit& commit) {
    const bool fits = commit.change_files.empty()
                          ? Admits(std::ssize(commit.adds) + std::ssize(commit.removes),
                                   SumSizes(commit.adds) + SumSizes(commit.removes))
                          : Admits(std::ssize(commit.change_files), SumSizes(commit.change_files));
    if (fits) parts_.push_back(commit);
    return fits;
  }

  void EndVersion() { next = {next.table_id, next.version + 1}; }

  Result<std::vector<ScanPlan>> Plan(const Context& context, TableLog& log) {
    if (options_.change_feed)
      return PlanChanges(context, log, *table, std::move(parts_), options_.filter,
                         options_.columns);
    std::vector<DataFile> adds;
    for (LoggedCommit& part : parts_) std::ranges::move(part.adds, std::back_inserter(adds));
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(log.location(), table, adds));
    if (options_.filter) {
      ARROW_ASSIGN_OR_RAISE(const Bound condition,
                            BindFilter(*options_.filter, *table->schema, context.NowMicros()));
      ARROW_RETURN_NOT_OK(plan.Restrict(context, condition));
    }
    ARROW_RETURN_NOT_OK(plan.Select(options_.columns));
    return std::vector{std::move(plan)};
  }

  SourceOffset next;
  DefinitionPtr table;  // That of the rows.

 private:
  bool Admits(int64_t files, int64_t bytes) {
    if (files_ > 0 && (files > options_.max_files - files_ || bytes > options_.max_bytes - bytes_))
      return false;
    files_ += files;
    bytes_ += std::clamp<int64_t>(bytes, 0, options_.max_bytes);
    return true;
  }

  const SourceOptions& options_;
  std::vector<LoggedCommit> parts_;
  int64_t files_ = 0;
  int64_t bytes_ = 0;
};

Result<std::shared_ptr<Batcher>> Batcher::Make(SourceOptions options) {
  if (options.max_files < 1 || options.max_bytes < 1)
    return Error(ErrorCode::kInvalidArgument, "max_files and max_bytes must be at least 1");
  if (options.change_feed && options.skip_change_commits)
    return Error(ErrorCode::kInvalidArgument,
                 "read the change feed or skip change commits, not both");
  return std::shared_ptr<Batcher>(new Batcher(std::move(options)));
}

Result<SourceOffset> Batcher::Start(const Context& context, TableLog& log) const {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, log.Latest(context));
  const std::string& id = latest->table()->metadata.id;
  if (!options_.start) return SourceOffset{id, latest->version(), 0, /*in_snapshot=*/true};
  CommitRange range{latest->version() + 1};
  if (const auto* version = std::get_if<int64_t>(&*options_.start)) range.start = *version;
  if (const auto* time = std::get_if<Timestamp>(&*options_.start)) range.start = *time;
  const Result<int64_t> first = FirstVersionOf(*latest, range);
  const auto* version = std::get_if<int64_t>(&range.start);
  const bool never_was = version != nullptr && (*version < 0 || *version > latest->version());
  ARROW_RETURN_NOT_OK(never_was ? first.status() : AsVacuumed(first.status()));
  if (*first > latest->version()) return SourceOffset{id, *first};
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr then, log.At(context, *first));
  return SourceOffset{then->table()->metadata.id, *first};
}

Status Batcher::LoadInitial(const Context& context, TableLog& log, const SnapshotPtr& latest,
                            int64_t version) {
  if (initial_ && initial_->snapshot->version() == version) return Status::OK();
  Initial initial;
  ARROW_ASSIGN_OR_RAISE(initial.snapshot,
                        version == latest->version() ? latest : log.At(context, version));
  ARROW_ASSIGN_OR_RAISE(const auto state, initial.snapshot->Files(context, Detail::kAll));
  initial.files = ListFiles(state->live);
  // Offsets count in this order, so it can never change.
  std::ranges::sort(initial.files, {},
                    [](const DataFile& it) { return std::tie(it.modification_time_ms, it.path); });
  if (options_.change_feed) {
    ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(log.location(), version));
    ARROW_ASSIGN_OR_RAISE(initial.timestamp_ms, CommitTimes(*latest, listing).Of(version));
  }
  initial_ = std::move(initial);
  return Status::OK();
}

Status Batcher::TakeInitial(Draft& draft) {
  if (!initial_) return Status::OK();
  draft.table = initial_->snapshot->table();
  if (draft.table->metadata.id != draft.next.table_id) return Replaced();
  ARROW_RETURN_NOT_OK(CheckFeed(*draft.table, draft.next.version));
  ARROW_ASSIGN_OR_RAISE(const bool is_done,
                        draft.TakeSome(initial_->timestamp_ms, initial_->files));
  if (!is_done) return Status::OK();
  draft.EndVersion();
  initial_.reset();
  return Status::OK();
}

Status Batcher::CheckFeed(const TableDefinition& table, int64_t version) const {
  if (!options_.change_feed || IsActive(table, "changeDataFeed")) return Status::OK();
  return Error(ErrorCode::kInvalidArgument,
               "the change data feed is off at version {}; it records changes while {} is true",
               version, property::kChangeDataFeed);
}

Result<DefinitionPtr> Batcher::Admit(const LoggedCommit& commit,
                                     const std::string& table_id) const {
  const DefinitionPtr& before = cursor_.table();
  ARROW_ASSIGN_OR_RAISE(DefinitionPtr table, commit.DefinitionAfter(before));
  if (table->metadata.id != table_id) return Replaced();
  ARROW_RETURN_NOT_OK(CheckFeed(*table, commit.version));
  // The feed would read the rows that such a commit removes by columns that they do not have.
  const bool reads_old_rows =
      options_.change_feed && ChangesRows(commit) && commit.change_files.empty();
  // A stream that starts with the commit which replaced a table has seen none of the old one.
  const bool is_allowed =
      (options_.allow_schema_changes || before->metadata.id != table_id) && !reads_old_rows;
  if (table != before && !is_allowed && !ReadsAs(*before, *table, Renames::kRefused)) {
    const std::vector<std::string> changes = DescribeSchemaChanges(before.get(), *table);
    return Error(ErrorCode::kSchemaChanged,
                 "version {} changed the columns so that earlier rows no longer fit ({}); {}",
                 commit.version,
                 changes.empty() ? "new partitioning" : fmt::to_string(fmt::join(changes, ", ")),
                 reads_old_rows
                     ? "start a new stream"
                     : "once the stream's reader is ready for that, say allow_schema_changes");
  }
  if (!ChangesRows(commit) || options_.change_feed || options_.skip_change_commits) return table;
  return Error(
      ErrorCode::kDataChanged,
      "version {} ({}) deleted or updated rows, which a stream of new rows cannot show; say "
      "change_feed, or skip_change_commits to pass over such commits",
      commit.version, commit.info["operation"].string().value_or("no operation"));
}

Status Batcher::TakeCommits(const Context& context, const Snapshot& latest, Draft& draft) {
  draft.table = cursor_.table();
  while (true) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    ARROW_ASSIGN_OR_RAISE(const LoggedCommit* commit, cursor_.Peek(context, latest));
    if (commit == nullptr)
      return draft.table->metadata.id == draft.next.table_id ? Status::OK() : Replaced();
    const Result<DefinitionPtr> table = Admit(*commit, draft.next.table_id);
    // The rows before a commit that stops the stream, or that has other columns, come first.
    if (draft.files() > 0 && (!table.ok() || !SameColumns(**table, *draft.table)))
      return Status::OK();
    ARROW_ASSIGN_OR_RAISE(draft.table, table);

    bool is_done = true;
    if (options_.change_feed && draft.next.index == 0 &&
        (ChangesRows(*commit) || !commit->change_files.empty())) {
      is_done = draft.TakeWhole(*commit);
    } else if (commit->removes.empty()) {
      ARROW_ASSIGN_OR_RAISE(is_done, draft.TakeSome(commit->timestamp_ms, commit->adds));
    }
    if (!is_done) return Status::OK();
    draft.EndVersion();
    cursor_.Advance(draft.table);
  }
}

Result<SourceBatch> Batcher::Read(const Context& context, TableLog& log, const SourceOffset& from) {
  std::lock_guard lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, log.Latest(context));
  if (from.version > latest->version() + (from.in_snapshot ? 0 : 1)) return Replaced();
  Draft draft(options_, from);
  const auto take = [&] {
    if (from.in_snapshot) {
      ARROW_RETURN_NOT_OK(LoadInitial(context, log, latest, from.version));
      ARROW_RETURN_NOT_OK(TakeInitial(draft));
      if (draft.files() > 0) return Status::OK();
    }
    ARROW_RETURN_NOT_OK(cursor_.Seek(context, log, *latest, draft.next.version));
    return TakeCommits(context, *latest, draft);
  };
  const Status status = AsVacuumed(take());
  if (Is(status, ErrorCode::kDataVacuumed) && latest->table()->metadata.id != from.table_id)
    return Replaced();
  ARROW_RETURN_NOT_OK(status);
  auto plans = draft.Plan(context, log);
  ARROW_RETURN_NOT_OK(AsVacuumed(plans.status()));
  return SourceBatch{std::make_shared<BatchRows>(MakeScanner(context, std::move(*plans))),
                     draft.files(), draft.next, draft.next.version > latest->version()};
}

}  // namespace ebro
