#include "upkeep/vacuum.h"

#include <algorithm>
#include <ranges>

#include "base/progress.h"
#include "base/requests.h"
#include "log/clean_up.h"
#include "protocol/properties.h"
#include "upkeep/sweep.h"
#include "upkeep/unfinished_vacuums.h"

namespace ebro {
namespace {

int64_t BytesOf(const std::vector<ObjectInfo>& files) {
  int64_t bytes = 0;
  for (const ObjectInfo& file : files) bytes += file.size;
  return bytes;
}

/// Yields how many directories went with them.
Result<int64_t> DeleteFiles(const Context& context, const Location& table,
                            const std::vector<ObjectInfo>& files, int64_t deadline_ms) {
  Meter meter(context, "Deleting", std::ssize(files));
  // On a disk too, a delete mostly waits.
  const Context waiting = context.options().deterministic ? context : context.On(RequestPool());
  ARROW_RETURN_NOT_OK(waiting.ForEach(files.size(), INT64_MAX, [&](size_t i) {
    meter.Add();
    if (context.clock().NowMs() > deadline_ms)
      return Error(ErrorCode::kCancelled, "the vacuum has stopped after {} hours; run it again",
                   kLongestVacuumMs / kHourMs);
    return table.store().Delete(table.PathOf(files[i].name));
  }));
  std::map<int64_t, std::set<std::string>> by_depth;
  for (const ObjectInfo& file : files) {
    int64_t depth = 0;
    for (std::string& directory : DirectoriesOf(file.name))
      by_depth[++depth].insert(std::move(directory));
  }
  std::atomic<int64_t> removed = 0;
  for (const auto& level : by_depth | std::views::values | std::views::reverse) {
    const std::vector directories(level.begin(), level.end());
    ARROW_RETURN_NOT_OK(table.ForRequests(context).ForEach(directories.size(), 0, [&](size_t i) {
      const Result<bool> is_gone = table.store().RemoveDirectory(table.PathOf(directories[i]));
      removed += is_gone.ValueOr(false) ? 1 : 0;
      return is_gone.status();
    }));
  }
  return removed.load();
}

/// Deletes between two commits, of which the first tells a restore what it can no longer count on.
Status Carry(const Context& context, TableLog& log, Sweep& sweep, Properties parameters,
             VacuumReport& report) {
  AutoCommit session(log);
  const int64_t deadline_ms = context.clock().NowMs() + kLongestVacuumMs;
  ARROW_ASSIGN_OR_RAISE(const int64_t start,
                        CommitMarker(context, session,
                                     {.operation = kVacuumStart,
                                      .parameters = std::move(parameters),
                                      .metrics = {{"numFilesToDelete", std::ssize(sweep.files)},
                                                  {"sizeOfDataToDelete", BytesOf(sweep.files)}}}));
  Status status = sweep.CatchUp(start - 1);
  if (status.ok()) {
    status = DeleteFiles(context, log.location(), sweep.files, deadline_ms)
                 .Value(&report.directories_removed);
    // After a store's failure, a delete may still be on its way.
    if (!status.ok() && !Is(status, ErrorCode::kCancelled) && !Is(status, ErrorCode::kAccessDenied))
      return status;
  }
  ChangeSet end{.operation = kVacuumEnd,
                .parameters = {{"status", status.ok() ? "COMPLETED" : "FAILED"},
                               {kVacuumStartVersion, std::to_string(start)}}};
  if (status.ok()) end.metrics = {{"numDeletedFiles", std::ssize(sweep.files)}};
  return status & CommitMarker(context.Unstoppable(), session, end).Value(&report.version);
}

Result<VacuumReport> VacuumLatest(const Context& context, TableLog& log, const VacuumPlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, log.Latest(context));
  ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
  const int64_t own_ms = FileRetentionMs(base->table()->properties());
  ARROW_ASSIGN_OR_RAISE(const int64_t cutoff_ms,
                        CutoffOf(context, plan.retention, own_ms, property::kDeletedFileRetention));
  Sweep sweep(context, base, plan, cutoff_ms);
  ARROW_RETURN_NOT_OK(sweep.Run());

  VacuumReport report{.version = base->version(), .dry_run = plan.dry_run};
  if (!plan.dry_run && !sweep.files.empty()) {
    Properties parameters = {{"retentionCheckEnabled", plan.retention.force ? "false" : "true"},
                             {"defaultRetentionMillis", std::to_string(own_ms)},
                             {kVacuumCutoff, std::to_string(cutoff_ms)}};
    if (const auto period = plan.retention.period)
      parameters["specifiedRetentionMillis"] = std::to_string(period->count());
    ARROW_RETURN_NOT_OK(Carry(context, log, sweep, std::move(parameters), report));
  }
  if (!plan.dry_run) ARROW_RETURN_NOT_OK(sweep.Record());
  report.bytes_freed = BytesOf(sweep.files);
  for (ObjectInfo& file : sweep.files) report.files.push_back(std::move(file.name));
  return report;
}

}  // namespace

Result<int64_t> CutoffOf(const Context& context, const Retention& retention, int64_t own_ms,
                         std::string_view key) {
  const int64_t period = retention.period ? retention.period->count() : own_ms;
  if (period < 0) return Error(ErrorCode::kInvalidArgument, "the retention cannot be negative");
  if (period < own_ms && !retention.force) {
    return Error(
        ErrorCode::kInvalidArgument,
        "{:g} hours is less than the {:g} that the table keeps ({}), and readers may still "
        "need what that deletes; if none does, force it",
        1.0 * period / kHourMs, 1.0 * own_ms / kHourMs, key);
  }
  return context.clock().NowMs() - std::min(period, INT64_MAX / 2);
}

Result<VacuumReport> RunVacuum(const Context& context, TableLog& log, const VacuumPlan& plan) {
  if (plan.lite && plan.assume_no_writers)
    return Error(ErrorCode::kInvalidArgument,
                 "a lite vacuum deletes only what the log names, whether there are writers or not");
  return DespiteCleanUps([&] { return VacuumLatest(context, log, plan); });
}

Result<int64_t> CountReclaimable(const Context& context, const SnapshotPtr& base) {
  Sweep sweep(context, base, {},
              context.clock().NowMs() - FileRetentionMs(base->table()->properties()));
  ARROW_RETURN_NOT_OK(sweep.Run());
  return BytesOf(sweep.files);
}

}  // namespace ebro
