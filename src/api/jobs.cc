#include "ebro/jobs.h"

#include "api/table_state.h"
#include "jobs/finishing.h"
#include "jobs/planning.h"
#include "jobs/running.h"

namespace ebro {

Result<TableJobs> TableJobs::Connect(const std::string& path, const Connection& connection) {
  ARROW_ASSIGN_OR_RAISE(auto state, DeltaTable::State::Connect(path, connection));
  return TableJobs(DeltaTable(std::move(state)));
}

Result<PlannedJob> TableJobs::PlanScan(const ScanOptions& options, int tasks) const {
  return table_.state().Run(options.query.stop, [&](const Context& context) -> Result<PlannedJob> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base,
                          table_.state().Resolve(context, options.query.as_of));
    return PlanScanJob(context, *base, options, tasks);
  });
}

Result<PlannedJob> TableJobs::PlanWrite(const SchemaPtr& schema, const WritePlan& plan,
                                        const StopToken& stop) const {
  return table_.state().Tend(
      stop, [&](const Context& context, TableLog& log) -> Result<PlannedJob> {
        ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, log.LatestIfAny(context));
        return PlanWriteJob(context, log.location(), base, schema, plan);
      });
}

Result<PlannedJob> TableJobs::PlanOptimize(const OptimizePlan& plan, const CommitOptions& options,
                                           int tasks, const StopToken& stop) const {
  return table_.state().Tend(stop,
                             [&](const Context& context, TableLog& log) -> Result<PlannedJob> {
                               ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, log.Latest(context));
                               return PlanOptimizeJob(context, base, plan, options, tasks);
                             });
}

Result<PlannedJob> TableJobs::PlanMergeKeyed(const KeyedMergePlan& plan,
                                             const CommitOptions& options, int tasks,
                                             const StopToken& stop) const {
  return table_.state().Tend(stop,
                             [&](const Context& context, TableLog& log) -> Result<PlannedJob> {
                               ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, log.Latest(context));
                               return PlanMergeJob(context, base, plan, options, tasks);
                             });
}

Result<std::shared_ptr<arrow::RecordBatchReader>> TableJobs::Scan(std::string_view job,
                                                                  std::string_view task,
                                                                  const StopToken& stop) const {
  return table_.state().Tend(stop, [&](const Context& context, TableLog& log) {
    return RunScanTask(context, log.location(), job, task);
  });
}

Result<std::string> TableJobs::Write(std::string_view job, int64_t part,
                                     arrow::RecordBatchReader& rows, const StopToken& stop) const {
  return table_.state().Tend(stop, [&](const Context& context, TableLog& log) {
    return RunWritePart(context, log, job, part, rows);
  });
}

Result<std::string> TableJobs::Rewrite(std::string_view job, std::string_view task,
                                       arrow::RecordBatchReader* source,
                                       const StopToken& stop) const {
  return table_.state().Tend(stop, [&](const Context& context, TableLog& log) {
    return RunRewriteTask(context, log.location(), job, task, source);
  });
}

Result<WriteReport> TableJobs::Commit(std::string_view job,
                                      std::span<const std::string_view> results,
                                      const StopToken& stop) const {
  return table_.state().Tend(stop, [&](const Context& context, TableLog& log) {
    return CommitJob(context, log, job, results);
  });
}

Result<int64_t> TableJobs::Abort(std::string_view job, std::span<const std::string_view> results,
                                 const StopToken& stop) const {
  return table_.state().Tend(stop, [&](const Context& context, TableLog& log) {
    return AbortJob(context, log, job, results);
  });
}

}  // namespace ebro
