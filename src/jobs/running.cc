#include "jobs/running.h"

#include "jobs/message.h"
#include "ops/filter_json.h"
#include "ops/merge.h"
#include "ops/write.h"
#include "protocol/schema.h"
#include "scan/scanner.h"
#include "upkeep/optimize.h"

namespace ebro {
namespace {

/// Runs one statement, once, and keeps its outcome.
class TaskSession final : public Session {
 public:
  explicit TaskSession(SnapshotPtr view) : view_(std::move(view)) {}

  const Location& location() const override { return view_->location(); }
  Result<SnapshotPtr> Current(const Context& /*context*/) override { return view_; }

  Result<WriteReport> Run(const Context& /*context*/, const CommitOptions& /*options*/,
                          Patience /*patience*/, const Attempt& attempt) override {
    ARROW_ASSIGN_OR_RAISE(outcome_, attempt(view_));
    return outcome_.report;
  }

  /// The marks are checked and not the row count, as a batch that is split skips values.
  Status CheckIdentityRange(const arrow::Schema& data) const {
    const auto& metadata = outcome_.changes.actions.metadata;
    if (!metadata) return Status::OK();
    IdentityMarks range_ends;
    ARROW_RETURN_NOT_OK(range_ends.SkipParts(*view_->table(), data, 1));
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr moved, ParseSchema(metadata->schema_json));
    ARROW_ASSIGN_OR_RAISE(const bool is_exceeded, range_ends.IsExceededBy(*view_->table(), *moved));
    if (!is_exceeded) return Status::OK();
    return Error(ErrorCode::kInvalidArgument,
                 "a part can use at most {} values of an identity column",
                 IdentityMarks::kRowsOfAPart);
  }

  /// Makes the files durable, and leaves them to the driver. `key` names the task or the part.
  Result<std::string> Finish(const Message& job, const std::string& key) const {
    const auto& [changes, reads, report] = outcome_;
    JsonWriter json = BeginHeader("result", job.id());
    json.Field("key", key)
        .Field("inserted", report.rows_inserted)
        .Field("updated", report.rows_updated)
        .Field("deleted", report.rows_deleted)
        .Field("parameters", changes.parameters)
        .Field("metrics", changes.metrics);
    if (changes.actions.metadata) json.Field("schema", changes.actions.metadata->schema_json);
    EndHeader(json);
    for (const DataFile& file : changes.adds) WriteAddLine(file, true, json);
    for (const DataFile& file : changes.removes) WriteRemoveLine(file, true, 0, json);
    for (const DataFile& file : changes.change_files) WriteChangeFileLine(file, json);
    for (const auto& files : changes.staged) ARROW_RETURN_NOT_OK(files->Sync());
    for (const auto& files : changes.staged) files->Keep();
    return json.Finish();
  }

 private:
  const SnapshotPtr view_;
  Outcome outcome_;
};

Status NotOf(const Message& job) {
  return Error(ErrorCode::kInvalidArgument, "that is not how a task of a {} job is run",
               job.work());
}

Result<std::optional<Filter>> FilterOf(const Message& job) {
  if (job.header["filter"].is_null()) return std::nullopt;
  return ParseFilter(job.header["filter"]);
}

bool Flag(const Message& job, std::string_view name) { return job.header[name].boolean() == true; }

KeyedMergePlan MergePlanOf(const Message& job) {
  return {.keys = job.header["keys"].strings(),
          .delete_missing = Flag(job, "delete_missing"),
          .allow_empty = Flag(job, "allow_empty"),
          .truncate_nanoseconds = Flag(job, "truncate_nanoseconds")};
}

/// Should the driver have to store the rows anew, it takes only those columns.
Status CheckColumnsArePlanned(const Message& job, const arrow::Schema& part) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr planned, ParseSchema(job.header["schema"].text()));
  for (const FieldPtr& field : part.fields()) {
    if (FindField(planned->fields(), field->name())) continue;
    return Error(ErrorCode::kSchemaMismatch,
                 "a part has the column '{}', which the job's schema lacks", field->name());
  }
  return Status::OK();
}

/// A part's new rows do not depend on what the whole write replaces, but must still be among it.
Result<WriteReport> WritePart(const Context& context, Session& session,
                              arrow::RecordBatchReader& rows, const Message& job) {
  ARROW_ASSIGN_OR_RAISE(const WritePlan whole, WritePlan::Deserialize(job.header["plan"].text()));
  return RunWrite(context, session, rows,
                  {.mode = whole.replace_where ? WriteMode::kOverwrite : WriteMode::kAppend,
                   .replace_where = whole.replace_where,
                   .truncate_nanoseconds = whole.truncate_nanoseconds});
}

}  // namespace

Result<std::shared_ptr<arrow::RecordBatchReader>> RunScanTask(const Context& context,
                                                              const Location& location,
                                                              std::string_view job_text,
                                                              std::string_view task_text) {
  ARROW_ASSIGN_OR_RAISE(const Message job, Message::Parse(job_text, "job"));
  if (job.work() != "scan") return NotOf(job);
  ARROW_ASSIGN_OR_RAISE(const Message task, job.ParseOwn(task_text, "task"));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr view,
                        Snapshot::Detached(location, job.version(), job.actions, task.adds));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Filter> filter, FilterOf(job));
  ARROW_ASSIGN_OR_RAISE(
      const Bound condition,
      filter ? BindFilter(*filter, *view->table()->schema, job.header["now"].integer().value_or(0))
             : AllOf({}));
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan,
                        ScanPlan::Where(context, *view, view->table(), condition, Detail::kAll));
  ScanOptions options{.batch_size = job.header["batch_size"].integer().value_or(0),
                      .string_views = Flag(job, "string_views"),
                      .row_ids = Flag(job, "row_ids")};
  if (job.header["columns"].is_array()) options.columns = job.header["columns"].strings();
  ARROW_RETURN_NOT_OK(plan.Choose(options));
  return MakeScanner(context, std::move(plan));
}

Result<std::string> RunWritePart(const Context& context, TableLog& log, std::string_view job_text,
                                 int64_t part, arrow::RecordBatchReader& rows) {
  constexpr int64_t kMostParts = 1 << 24;
  if (part < 0 || part >= kMostParts)
    return Error(ErrorCode::kInvalidArgument, "a part's number must be from 0 to {}",
                 kMostParts - 1);
  ARROW_ASSIGN_OR_RAISE(const Message job, Message::Parse(job_text, "job"));
  const bool merges = job.work() == "merge";
  if (!merges && job.work() != "write") return NotOf(job);
  if (!merges) ARROW_RETURN_NOT_OK(CheckColumnsArePlanned(job, *rows.schema()));
  // A merge's new rows are those whose keys no file has, so it alone needs the log.
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr view, merges ? log.At(context, job.version())
                                                 : Snapshot::Detached(log.location(), job.version(),
                                                                      job.actions, {}));
  IdentityMarks marks;
  ARROW_RETURN_NOT_OK(marks.SkipParts(*view->table(), *rows.schema(), part));
  if (!marks.empty()) {
    ARROW_RETURN_NOT_OK(
        Snapshot::WithPending(view, {.metadata = marks.Applied(*view->table())}, {}, {})
            .Value(&view));
  }
  TaskSession session(view);
  ARROW_RETURN_NOT_OK(
      merges ? RunKeyedMerge(context, session, rows, MergePlanOf(job), {}, MergePart::kNewRows)
             : WritePart(context, session, rows, job));
  if (!marks.empty()) ARROW_RETURN_NOT_OK(session.CheckIdentityRange(*rows.schema()));
  return session.Finish(job, fmt::format("part {:08}", part));
}

Result<std::string> RunRewriteTask(const Context& context, const Location& location,
                                   std::string_view job_text, std::string_view task_text,
                                   arrow::RecordBatchReader* source) {
  ARROW_ASSIGN_OR_RAISE(const Message job, Message::Parse(job_text, "job"));
  if (job.work() != (source != nullptr ? "merge" : "optimize")) return NotOf(job);
  ARROW_ASSIGN_OR_RAISE(const Message task, job.ParseOwn(task_text, "task"));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr view,
                        Snapshot::Detached(location, job.version(), job.actions, task.adds));
  TaskSession session(view);
  if (source != nullptr) {
    ARROW_RETURN_NOT_OK(
        RunKeyedMerge(context, session, *source, MergePlanOf(job), {}, MergePart::kExistingRows));
  } else {
    OptimizePlan plan{.target_size = job.header["target_size"].integer(),
                      .z_order_by = job.header["z_order_by"].strings(),
                      .sort_by = job.header["sort_by"].strings(),
                      .full = Flag(job, "full")};
    ARROW_ASSIGN_OR_RAISE(plan.filter, FilterOf(job));
    ARROW_RETURN_NOT_OK(RunOptimize(context, session, plan, {}));
  }
  return session.Finish(job,
                        fmt::format("task {:08}", task.header["number"].integer().value_or(0)));
}

}  // namespace ebro
