#include "ops/write.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arrow/record_batch.h>

#include "datafile/parquet_file.h"
#include "features/change_data.h"
#include "features/hooks.h"
#include "features/stored_sql.h"
#include "ingest/file_rows.h"
#include "log/managed_log.h"
#include "ops/overwrite.h"
#include "ops/schema_evolution.h"
#include "ops/write_definition.h"
#include "protocol/features.h"
#include "scan/scanner.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

bool RemovesRows(WriteMode mode) {
  return mode == WriteMode::kOverwrite || mode == WriteMode::kOverwriteWithSchema ||
         mode == WriteMode::kReplace;
}

/// Whether rows that were written for one definition are just as they would be for the other.
bool SameRules(const TableDefinition& a, const TableDefinition& b) {
  return a.metadata.schema_json == b.metadata.schema_json &&
         a.partition_columns == b.partition_columns && a.properties() == b.properties() &&
         a.protocol == b.protocol;
}

bool IsSameDefinition(const TableDefinition* a, const TableDefinition* b) {
  if (a == nullptr || b == nullptr) return a == b;
  return a->metadata == b->metadata && a->protocol == b->protocol && a->clustering == b->clustering;
}

/// Whether another engine has written the file, and has not begun a table with it.
bool IsForeign(const Location& location, const std::string& name) {
  const auto file = ParquetFile::Open(location, location.PathOf(name), 0);
  if (!file.ok() || (*file)->footer().created_by().starts_with(kCreatedBy)) return false;
  const auto log = location.store().List(location.PathOf(kLogDirectory), "");
  return log.ok() && log->empty();
}

/// The commit's record, in Spark's words.
void Describe(const WritePlan& plan, const TableDefinition& table, bool has_rows,
              ChangeSet& changes) {
  changes.operation = has_rows ? "WRITE" : "CREATE TABLE";
  changes.user_metadata = plan.commit_metadata;
  if (plan.mode == WriteMode::kReplace) changes.operation = "CREATE OR REPLACE TABLE AS SELECT";
  auto& parameters = changes.parameters;
  parameters["mode"] = std::array{"Append",    "Overwrite",     "Overwrite",
                                  "Overwrite", "ErrorIfExists", "Ignore"}[static_cast<size_t>(
      plan.mode)];
  parameters["partitionBy"] = JsonText(table.metadata.partition_columns);
  if (plan.mode == WriteMode::kOverwriteWithSchema) parameters["canOverwriteSchema"] = "true";
  if (plan.merge_schema) parameters["canMergeSchema"] = "true";
  if (plan.dynamic_partitions) parameters["isDynamicPartitionOverwrite"] = "true";
  if (plan.replace_where) parameters["predicate"] = FilterText(*plan.replace_where);
}

class WriteOperation {
 public:
  WriteOperation(const Context& context, const Location& location, const SchemaPtr& schema,
                 arrow::RecordBatchReader* data, const WritePlan& plan)
      : context_(context), location_(location), schema_(schema), data_(data), plan_(plan) {}

  void Adopt(StoredRows rows) {
    planned_on_ = std::move(rows.before);
    planned_ = std::move(rows.table);
    marks_ = std::move(rows.marks);
    staged_ = std::make_shared<StagedFiles>(location_, planned_);
    lines_ = std::move(rows.files);
    rows_ = rows.count;
  }

  Result<WriteReport> Run(Session& session) {
    return session.Run(context_, CommitOptionsOf(plan_),
                       RemovesRows(plan_.mode) ? Patience::kToDeadline : Patience::kEndless,
                       [&](const SnapshotPtr& base) { return Attempt(base); });
  }

  Result<Outcome> Attempt(const SnapshotPtr& base) {
    const DefinitionPtr before = base ? base->table() : nullptr;
    ARROW_ASSIGN_OR_RAISE(DefinitionPtr table,
                          DefinitionFor(context_, location_, base.get(), *schema_, plan_));
    if (!table) return Outcome{.report = {.skipped = true}};
    if (!base && !staged_) ARROW_RETURN_NOT_OK(CheckHoldsNoRows(location_));
    // A definition that is made anew has other physical names than the files that others stored.
    if (planned_ && IsSameDefinition(before.get(), planned_on_.get())) table = planned_;
    ARROW_RETURN_NOT_OK(Stage(table));

    Outcome outcome;
    auto& [changes, reads, report] = outcome;
    changes = NewRows();
    if (base && RemovesRows(plan_.mode)) {
      ARROW_ASSIGN_OR_RAISE(Outcome removal,
                            RemoveReplacedRows(context_, *base, plan_, table, partitions_));
      ARROW_ASSIGN_OR_RAISE(removal.changes,
                            JoinChanges(context_, location_, table, {removal.changes, changes}));
      outcome = std::move(removal);
    }
    Redefine(base.get(), *table, marks_.Applied(*table), changes);
    Describe(plan_, *table, data_ != nullptr || staged_, changes);
    report.rows_inserted = rows_;
    report.schema_changes = DescribeSchemaChanges(before.get(), *table);
    return outcome;
  }

 private:
  /// The caller's stream can be read only once, so later attempts read the files of the first.
  Status Stage(const DefinitionPtr& table) {
    if (lines_.files > 0 && LooksIntoFiles(*table)) ARROW_RETURN_NOT_OK(ParseLines());
    if (staged_ ? SameRules(*staged_->table(), *table) : data_ == nullptr) return Status::OK();
    if (!staged_) return StageFrom(table, *data_);
    ARROW_ASSIGN_OR_RAISE(ScanPlan own,
                          ScanPlan::Of(location_, staged_->table(), staged_->files()));
    ARROW_RETURN_NOT_OK(own.Select(schema_->field_names()));
    return Annotate(StageFrom(table, *MakeScanner(context_, std::move(own))),
                    "another writer changed the table's definition meanwhile");
  }

  bool LooksIntoFiles(const TableDefinition& table) const {
    return !SameRules(*planned_, table) || plan_.dynamic_partitions || plan_.replace_where ||
           Supports(table.protocol, "rowTracking");
  }

  Status ParseLines() {
    for (const std::string_view text : std::exchange(lines_, {}).texts) {
      for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
        ARROW_ASSIGN_OR_RAISE(const Json action, Json::Parse(line));
        ARROW_ASSIGN_OR_RAISE(DataFile file, DataFile::Parse(action["add"]));
        staged_->Add(std::move(file), std::exchange(rows_, 0));
      }
    }
    Take(staged_);
    return Status::OK();
  }

  Status StageFrom(const DefinitionPtr& table, arrow::RecordBatchReader& rows) {
    Pipeline pipeline(table, rows.schema(), plan_.truncate_nanoseconds);
    marks_ = {};
    partitions_.clear();
    ARROW_RETURN_NOT_OK(AddFeatureStages(context_, pipeline, marks_));
    if (plan_.replace_where) {
      ARROW_ASSIGN_OR_RAISE(
          Bound condition,
          Annotate(BindFilter(*plan_.replace_where, *table->schema, context_.NowMicros()),
                   "replace_where"));
      pipeline.Check(Require(table, std::move(condition), "replace_where"));
    }
    if (plan_.dry_run) {
      if (plan_.dynamic_partitions)
        pipeline.Check({{table->partition_columns.begin(), table->partition_columns.end()},
                        [&](RowsInFlight& batch) { return NotePartitions(*table, batch); }});
      return TryRows(context_, pipeline, rows).Value(&rows_);
    }
    ARROW_ASSIGN_OR_RAISE(auto staged, StageRows(context_, location_, pipeline, rows));
    Take(std::move(staged));
    return Status::OK();
  }

  void Take(std::shared_ptr<StagedFiles> staged) {
    staged_ = std::move(staged);
    rows_ = staged_->rows();
    const DefinitionPtr& table = staged_->table();
    for (const DataFile& file :
         plan_.dynamic_partitions ? std::span(staged_->files()) : std::span<const DataFile>()) {
      PartitionKey key;
      for (const int column : table->partition_columns)
        key.push_back(file.partition_values.at(table->PhysicalName(*table->schema->field(column))));
      partitions_.insert(std::move(key));
    }
  }

  Status NotePartitions(const TableDefinition& table, const RowsInFlight& rows) {
    if (table.partition_columns.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const Grouped grouped,
        GroupByPartition(context_,
                         {arrow::RecordBatch::Make(table.row_schema, rows.count, rows.columns)},
                         table.partition_columns));
    for (const Grouped::Run& run : grouped.runs) partitions_.insert(run.key);
    return Status::OK();
  }

  ChangeSet NewRows() const {
    ChangeSet changes;
    if (!staged_) return changes;
    changes.Take(staged_, changes.adds);
    changes.add_lines = lines_;
    changes.metrics = {{"numFiles", std::ssize(changes.adds) + lines_.files},
                       {"numOutputRows", rows_},
                       {"numOutputBytes", SumSizes(changes.adds) + lines_.bytes}};
    return changes;
  }

  const Context& context_;
  const Location& location_;
  const SchemaPtr& schema_;
  arrow::RecordBatchReader* data_;
  const WritePlan& plan_;

  // Only for rows that others have stored.
  DefinitionPtr planned_on_;
  DefinitionPtr planned_;
  AddLines lines_;  // Their files, until they must be in `staged_`.

  // What the rows came to, under the definition that they were last staged for.
  std::shared_ptr<StagedFiles> staged_;
  int64_t rows_ = 0;
  IdentityMarks marks_;
  std::set<PartitionKey> partitions_;  // Only for a dynamic overwrite.
};

/// The rows of a stream, of which the first few can be read again.
class PeekedRows final : public arrow::RecordBatchReader {
 public:
  explicit PeekedRows(arrow::RecordBatchReader& rows) : rows_(rows) {}

  /// Yields whether that was all.
  Result<bool> Peek(int64_t most_bytes) {
    constexpr int64_t kCostOfABatch = 4096;
    for (int64_t bytes = 0; bytes <= most_bytes; bytes += SizeOf(*first_.back()) + kCostOfABatch) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows_.Next());
      if (!batch) return has_all_ = true;
      ARROW_RETURN_NOT_OK(Annotate(batch->Validate(), "the data"));
      first_.push_back(std::move(batch));
    }
    return false;
  }

  void Rewind() { next_ = 0; }

  SchemaPtr schema() const override { return rows_.schema(); }

  Status ReadNext(BatchPtr* batch) override {
    *batch = next_ < first_.size() ? first_[next_++] : nullptr;
    return *batch || has_all_ ? Status::OK() : rows_.ReadNext(batch);
  }

 private:
  arrow::RecordBatchReader& rows_;
  arrow::RecordBatchVector first_;
  size_t next_ = 0;
  bool has_all_ = false;
};

}  // namespace

Status CheckHoldsNoRows(const Location& location) {
  constexpr size_t kShortestOwnName = std::string_view("part-.parquet").size() + 36;  // A UUID.
  std::string found;
  std::string look_alike;
  const auto note = [&](std::string_view path) {
    const bool is_directory = absl::ConsumeSuffix(&path, "/");
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (found.empty() && path == "_SUCCESS") found = path;  // Of Spark's plain Parquet.
    if (!found.empty() || name.starts_with('.') || name.starts_with('_')) return false;
    if (!is_directory && name.ends_with(".parquet"))
      (name.starts_with("part-") && name.size() >= kShortestOwnName ? look_alike : found) = path;
    return is_directory;
  };
  // A writer may lack the right to list, and a store the means.
  std::ignore = location.store().ListTree(location.root(), note);
  if (found.empty() && !look_alike.empty() && IsForeign(location, look_alike)) found = look_alike;
  if (found.empty()) return Status::OK();
  return BadArgument(
      "the directory holds Parquet data ({}) and is not a table; convert it to one, or choose "
      "another path",
      found);
}

CommitOptions CommitOptionsOf(const WritePlan& plan) {
  return {plan.dry_run, plan.app_transaction, plan.commit_metadata, plan.if_version};
}

Result<DefinitionPtr> DefinitionFor(const Context& context, const Location& location,
                                    const Snapshot* base, const arrow::Schema& schema,
                                    const WritePlan& plan) {
  if (base != nullptr && plan.mode == WriteMode::kIgnore) return nullptr;
  if (base != nullptr && plan.mode == WriteMode::kError) {
    return Error(ErrorCode::kTableExists,
                 "the table exists; append to it, overwrite it, or choose another path");
  }
  if (base != nullptr) return DefineForWrite(context, base->table(), schema, plan);
  WritePlan creation = plan;
  if (const ManagedLog* managed = location.managed())
    creation.table_properties.merge(managed->committer().RequiredProperties());
  return DefineForWrite(context, nullptr, schema, creation);
}

Result<WriteReport> RunWrite(const Context& context, Session& session, const SchemaPtr& schema,
                             arrow::RecordBatchReader* data, const WritePlan& plan) {
  if (!schema) return Error(ErrorCode::kInvalidArgument, "the schema is a null pointer");
  ARROW_RETURN_NOT_OK(plan.Check());

  // A small append need not wait to learn the latest version, as it can be made again.
  std::optional<PeekedRows> peeked;
  if (data != nullptr && plan.mode == WriteMode::kAppend && session.CanGuess(context)) {
    data = &peeked.emplace(*data);
    ARROW_ASSIGN_OR_RAISE(const bool is_small, peeked->Peek(4 << 20));
    WriteOperation hasty(context, session.location(), schema, data, plan);
    const Attempt attempt = [&](const SnapshotPtr& base) { return hasty.Attempt(base); };
    if (auto report =
            is_small ? session.RunOnGuess(context, CommitOptionsOf(plan), attempt) : std::nullopt)
      return std::move(*report);
    peeked->Rewind();
  }
  return WriteOperation(context, session.location(), schema, data, plan).Run(session);
}

Result<WriteReport> CommitStoredRows(const Context& context, Session& session,
                                     const SchemaPtr& schema, StoredRows rows,
                                     const WritePlan& plan) {
  WriteOperation write(context, session.location(), schema, nullptr, plan);
  write.Adopt(std::move(rows));
  return write.Run(session);
}

Result<WriteReport> RunWrite(const Context& context, Session& session, const Data& data,
                             const WritePlan& plan) {
  if (const auto* rows = std::get_if<0>(&data))
    return RunWrite(context, session, rows->get().schema(), &rows->get(), plan);
  const auto& source = std::get<FileSource>(data);
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, session.Current(context));
  const bool keeps_schema =
      latest && (plan.mode == WriteMode::kAppend || plan.mode == WriteMode::kOverwrite);
  ARROW_ASSIGN_OR_RAISE(
      const auto files,
      FileRows::Open(context, source, keeps_schema ? latest->table()->schema : nullptr,
                     plan.truncate_nanoseconds));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(
        const auto rows,
        files->Read(/*needs_rows=*/latest && RemovesRows(plan.mode) && !source.allow_empty));
    Result<WriteReport> report = RunWrite(context, session, rows->schema(), rows.get(), plan);
    if (report.ok() || !files->GuessedWrong()) return report;
  }
}

}  // namespace ebro
