#include "jobs/planning.h"

#include <arrow/record_batch.h>

#include "features/generated_columns.h"
#include "jobs/message.h"
#include "jobs/running.h"
#include "log/managed_log.h"
#include "ops/filter_json.h"
#include "ops/write.h"
#include "protocol/arrow_types.h"
#include "protocol/schema.h"
#include "scan/scan_plan.h"
#include "upkeep/layout.h"

namespace ebro {
namespace {

/// Deals files out to tasks in their order, so that each gets about as much to do.
class Dealer {
 public:
  Dealer(std::string job_id, int tasks, int64_t files, int64_t bytes)
      : job_id_(std::move(job_id)),
        tasks_(tasks),
        total_(std::max<int64_t>(1, bytes + (files * kCostOfAFile))) {}

  /// The files stay together.
  void Add(std::span<const DataFile> files) {
    const int64_t cost = SumSizes(files) + (std::ssize(files) * kCostOfAFile);
    const __int128 share = static_cast<__int128>(done_ + (cost / 2)) * tasks_ / total_;
    if (share != std::exchange(share_, share)) EndTask();
    if (!open_) BeginTask();
    for (const DataFile& file : files) WriteAddLine(file, /*data_change=*/true, *open_);
    dealt_.back().stored_bytes += SumSizes(files);
    done_ += cost;
  }

  void BeginTask() {
    EndHeader(open_.emplace(BeginHeader("task", job_id_)).Field("number", dealt_.size()));
    dealt_.emplace_back();
  }

  std::vector<Task> Finish() {
    EndTask();
    return std::move(dealt_);
  }

 private:
  static constexpr int64_t kCostOfAFile = 64 << 10;

  void EndTask() {
    if (open_) dealt_.back().text = std::exchange(open_, std::nullopt)->Finish();
  }

  const std::string job_id_;
  const int tasks_;
  const int64_t total_;
  int64_t done_ = 0;
  __int128 share_ = 0;
  std::optional<JsonWriter> open_;
  std::vector<Task> dealt_;
};

/// There is a task even if there is no file.
std::vector<Task> Deal(const std::string& job_id, const FileList& files, int tasks,
                       bool with_stats) {
  Dealer dealer(job_id, tasks, CountFiles(files), SumSizes(files));
  if (CountFiles(files) == 0) dealer.BeginTask();
  for (const FileBatch& batch : files) {
    for (int64_t row = 0; row < batch.size(); ++row) {
      DataFile file = batch.Get(row);
      if (!with_stats) file.stats.reset();
      dealer.Add({&file, 1});
    }
  }
  return dealer.Finish();
}

Status CheckTasks(int tasks) {
  return tasks > 0 ? Status::OK()
                   : Error(ErrorCode::kInvalidArgument, "a job needs at least one task");
}

JsonWriter BeginJob(const std::string& id, std::string_view work, const Snapshot* base,
                    size_t tasks) {
  JsonWriter json = BeginHeader("job", id);
  json.Field("work", work)
      .Field("version", base != nullptr ? base->version() : -1)
      .Field("tasks", tasks);
  if (base != nullptr) json.Field("table", base->table()->metadata.id);
  return json;
}

std::string EndJob(JsonWriter& json, const TableDefinition& table) {
  ActionsOf(table).WriteLines(EndHeader(json));
  return json.Finish();
}

/// Fails if the commit could never be made. Yields whether it would be skipped.
Result<bool> IsReplay(const Context& context, const SnapshotPtr& base,
                      const CommitOptions& options) {
  if (options.dry_run) return Error(ErrorCode::kInvalidArgument, "a job has no dry run");
  ARROW_ASSIGN_OR_RAISE(const Outcome outcome,
                        AttemptWith(context, base, options, [](const auto&) { return Outcome(); }));
  return outcome.report.skipped;
}

/// For work that changes the files of its tasks.
Result<JsonWriter> BeginRewrite(const std::string& id, std::string_view work, const Snapshot& base,
                                size_t tasks, const CommitOptions& options) {
  const WritePlan plan{.app_transaction = options.app_transaction,
                       .commit_metadata = options.commit_metadata,
                       .if_version = options.if_version};
  ARROW_ASSIGN_OR_RAISE(const std::string serialized, plan.Serialize());
  return std::move(BeginJob(id, work, &base, tasks).Field("plan", serialized));
}

}  // namespace

Result<PlannedJob> PlanScanJob(const Context& context, const Snapshot& base,
                               const ScanOptions& options, int tasks) {
  ARROW_RETURN_NOT_OK(CheckTasks(tasks));
  if (options.limit) return Error(ErrorCode::kInvalidArgument, "a job's scan has no limit");
  const std::optional<Filter>& filter = options.query.filter;
  const int64_t now_micros = context.NowMicros();
  ARROW_ASSIGN_OR_RAISE(
      const Bound condition,
      filter ? BindFilter(*filter, *base.table()->schema, now_micros) : AllOf({}));
  ARROW_ASSIGN_OR_RAISE(
      ScanPlan plan,
      ScanPlan::Where(context, base, base.table(), condition,
                      options.row_ids ? Detail::kAll : Detail::kLayout, ImplyGeneratedPartitions));
  ARROW_RETURN_NOT_OK(plan.Choose(options));
  const std::string id = context.NewUuid();
  PlannedJob job{.tasks = Deal(id, plan.files, tasks, /*with_stats=*/false),
                 .schema = plan.OutputSchema()};
  JsonWriter json = BeginJob(id, "scan", &base, job.tasks.size());
  json.FieldIfSet("columns", options.columns)
      .Field("batch_size", options.batch_size)
      .Field("string_views", options.string_views)
      .Field("row_ids", options.row_ids)
      .Field("now", now_micros);
  if (filter) ARROW_RETURN_NOT_OK(WriteFilter(*filter, json.Key("filter")));
  job.text = EndJob(json, *base.table());
  return job;
}

Result<PlannedJob> PlanWriteJob(const Context& context, const Location& location,
                                const SnapshotPtr& base, const SchemaPtr& schema,
                                const WritePlan& plan) {
  if (!schema) return Error(ErrorCode::kInvalidArgument, "the schema is a null pointer");
  ARROW_ASSIGN_OR_RAISE(const std::string serialized, plan.Serialize());
  ARROW_ASSIGN_OR_RAISE(const bool is_replay, IsReplay(context, base, CommitOptionsOf(plan)));
  ARROW_ASSIGN_OR_RAISE(
      const DefinitionPtr table,
      is_replay ? DefinitionPtr() : DefinitionFor(context, location, base.get(), *schema, plan));
  if (!table) return PlannedJob{.skipped = true};
  if (!base) ARROW_RETURN_NOT_OK(CheckHoldsNoRows(location));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr typed, ToDeltaSchema(*schema));
  JsonWriter json = BeginJob(context.NewUuid(), "write", base.get(), 0);
  json.Field("plan", serialized).Field("schema", SerializeSchema(*typed));
  PlannedJob job{EndJob(json, *table)};

  // A part without rows shows now what every part would.
  ARROW_ASSIGN_OR_RAISE(const auto no_rows, arrow::RecordBatchReader::Make({}, schema));
  TableLog log(location);
  ARROW_RETURN_NOT_OK(RunWritePart(context, log, job.text, 0, *no_rows));
  return job;
}

Result<PlannedJob> PlanOptimizeJob(const Context& context, const SnapshotPtr& base,
                                   const OptimizePlan& plan, const CommitOptions& options,
                                   int tasks) {
  ARROW_RETURN_NOT_OK(CheckTasks(tasks) & CheckChangeable(base.get()));
  ARROW_RETURN_NOT_OK(CheckPermitted(base->location(), Upkeep::kRewriting, "optimize"));
  ARROW_ASSIGN_OR_RAISE(const bool is_replay, IsReplay(context, base, options));
  if (is_replay) return PlannedJob{.skipped = true};
  ARROW_ASSIGN_OR_RAISE(const Layout layout, PlanOptimize(context, *base, plan));
  int64_t files = 0;
  int64_t bytes = 0;
  for (const Bin& bin : layout.bins) {
    files += std::ssize(bin.files);
    bytes += SumSizes(bin.files);
  }
  const std::string id = context.NewUuid();
  Dealer dealer(id, tasks, files, bytes);
  for (const Bin& bin : layout.bins) dealer.Add(bin.files);
  PlannedJob job{.tasks = dealer.Finish()};
  ARROW_ASSIGN_OR_RAISE(JsonWriter json,
                        BeginRewrite(id, "optimize", *base, job.tasks.size(), options));
  json.Field("target_size", layout.target_size)
      .Field("z_order_by", plan.z_order_by)
      .Field("sort_by", plan.sort_by)
      .Field("full", plan.full);
  if (plan.filter) ARROW_RETURN_NOT_OK(WriteFilter(*plan.filter, json.Key("filter")));
  job.text = EndJob(json, *base->table());
  return job;
}

Result<PlannedJob> PlanMergeJob(const Context& context, const SnapshotPtr& base,
                                const KeyedMergePlan& plan, const CommitOptions& options,
                                int tasks) {
  ARROW_RETURN_NOT_OK(CheckTasks(tasks) & CheckChangeable(base.get()));
  if (plan.merge_schema)
    return Error(ErrorCode::kInvalidArgument, "a job's merge adds no columns; add them first");
  for (const std::string& key : plan.keys)
    ARROW_RETURN_NOT_OK(RequireColumn(*base->table()->schema, key, ErrorCode::kInvalidArgument));
  ARROW_ASSIGN_OR_RAISE(const bool is_replay, IsReplay(context, base, options));
  if (is_replay) return PlannedJob{.skipped = true};
  ARROW_ASSIGN_OR_RAISE(const auto state, base->Files(context, Detail::kAll));
  const std::string id = context.NewUuid();
  PlannedJob job{.tasks = Deal(id, state->live, tasks, /*with_stats=*/true)};
  ARROW_ASSIGN_OR_RAISE(JsonWriter json,
                        BeginRewrite(id, "merge", *base, job.tasks.size(), options));
  json.Field("keys", plan.keys)
      .Field("delete_missing", plan.delete_missing)
      .Field("allow_empty", plan.allow_empty)
      .Field("truncate_nanoseconds", plan.truncate_nanoseconds);
  job.text = EndJob(json, *base->table());
  return job;
}

}  // namespace ebro
