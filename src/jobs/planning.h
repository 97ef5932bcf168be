#pragma once

#include "ebro/jobs.h"
#include "log/snapshot.h"

// The driver's first step. A job's header has its `work`, the `version` that it was planned on, and
// that work's options. Its actions are the definition that its tasks read or write for.
namespace ebro {

Result<PlannedJob> PlanScanJob(const Context& context, const Snapshot& base,
                               const ScanOptions& options, int tasks);

/// `base` is null if there is no table.
Result<PlannedJob> PlanWriteJob(const Context& context, const Location& location,
                                const SnapshotPtr& base, const SchemaPtr& schema,
                                const WritePlan& plan);

Result<PlannedJob> PlanOptimizeJob(const Context& context, const SnapshotPtr& base,
                                   const OptimizePlan& plan, const CommitOptions& options,
                                   int tasks);

Result<PlannedJob> PlanMergeJob(const Context& context, const SnapshotPtr& base,
                                const KeyedMergePlan& plan, const CommitOptions& options,
                                int tasks);

}  // namespace ebro
