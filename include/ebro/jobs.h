#pragma once

#include <span>
#include <string_view>

#include "ebro/export.h"
#include "ebro/table.h"

namespace EBRO_EXPORT ebro {

struct Task {
  std::string text;
  int64_t stored_bytes = 0;  ///< Of the files that it reads.
};

/// Work that a driver has planned. Its texts go to the workers, which need the same version of
/// Ebro. They hold no credentials.
struct PlannedJob {
  std::string text;
  std::vector<Task> tasks;
  std::shared_ptr<arrow::Schema> schema;  ///< Of a scan's rows.
  bool skipped = false;                   ///< A replay, or `kIgnore` on a table: nothing need run.
};

/// A table as the driver and the workers of a cluster see it. The driver plans a job, workers run
/// its tasks, and the driver commits their results. A task may run any number of times, even at
/// once. Thread-safe.
class TableJobs {
 public:
  /// Does not read the log, and the table need not exist.
  static Result<TableJobs> Connect(const std::string& path, const Connection& connection = {});

  /// Each of these plans has up to `tasks` tasks of about equal size, made of whole files.

  Result<PlannedJob> PlanScan(const ScanOptions& options, int tasks) const;

  /// Has no tasks: the job is as many calls of `Write` as the caller makes.
  Result<PlannedJob> PlanWrite(const std::shared_ptr<arrow::Schema>& schema, const WritePlan& plan,
                               const StopToken& stop = {}) const;

  Result<PlannedJob> PlanOptimize(const OptimizePlan& plan, const CommitOptions& options, int tasks,
                                  const StopToken& stop = {}) const;

  /// Its tasks update and delete, and each needs the whole source. For the inserts, each row of the
  /// source must also go to one call of `Write`. Any other commit meanwhile is a conflict.
  Result<PlannedJob> PlanMergeKeyed(const KeyedMergePlan& plan, const CommitOptions& options,
                                    int tasks, const StopToken& stop = {}) const;

  Result<std::shared_ptr<arrow::RecordBatchReader>> Scan(std::string_view job,
                                                         std::string_view task,
                                                         const StopToken& stop = {}) const;

  /// Stores one part of the rows, and yields a result. `part` counts from 0, and must be the same
  /// for every run of that part.
  Result<std::string> Write(std::string_view job, int64_t part, arrow::RecordBatchReader& rows,
                            const StopToken& stop = {}) const;

  /// Runs a task of an optimize or, with its `source`, of a merge. Yields a result.
  Result<std::string> Rewrite(std::string_view job, std::string_view task,
                              arrow::RecordBatchReader* source, const StopToken& stop = {}) const;

  /// Commits the first result of each task and part. A job that has landed is skipped.
  Result<WriteReport> Commit(std::string_view job, std::span<const std::string_view> results,
                             const StopToken& stop = {}) const;

  /// Deletes the results' data files unless the job has landed, and yields how many. Not for a job
  /// whose commit is under way, or ended in `kOutcomeUnknown`.
  Result<int64_t> Abort(std::string_view job, std::span<const std::string_view> results,
                        const StopToken& stop = {}) const;

 private:
  explicit TableJobs(DeltaTable table) : table_(std::move(table)) {}

  DeltaTable table_;
};

}  // namespace EBRO_EXPORT ebro
