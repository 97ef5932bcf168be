#include <fmt/format.h>

#include "commands.h"
#include "ebro/text.h"
#include "listing.h"
#include "report.h"

namespace ebro::cli {
namespace {

Result<DeltaTable> OpenForReport(const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(CheckFormat(arguments));
  return Open(arguments);
}

Retention MakeRetention(const Arguments& arguments) {
  using namespace std::chrono;
  Retention retention = arguments.vacuum.retention;
  if (arguments.retain_hours)
    retention.period =
        round<milliseconds>(duration<double, hours::period>(*arguments.retain_hours));
  return retention;
}

}  // namespace

Status RunOptimize(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  OptimizePlan plan = arguments.optimize;
  plan.filter = query.filter;
  return Print(table.Optimize(plan, options, arguments.stop), arguments);
}

Status RunPurge(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  return Print(table.Purge(query.filter, options, arguments.stop), arguments);
}

Status RunVacuum(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  VacuumPlan plan = arguments.vacuum;
  plan.retention = MakeRetention(arguments);
  plan.dry_run = arguments.plan.dry_run;
  return Print(table.Vacuum(plan, arguments.stop), arguments);
}

Status RunCheckpoint(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const int64_t version, table.Checkpoint(arguments.stop));
  if (arguments.format.empty())
    return Output().Print(fmt::format("Version {} has a checkpoint.\n", version));
  Listing listing({arrow::field("version", arrow::int64())});
  listing.Add(version);
  return listing.Print(arguments);
}

Status RunCleanLog(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  return Print(table.CleanLog(MakeRetention(arguments), arguments.plan.dry_run, arguments.stop),
               arguments);
}

Status RunCompactLog(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  return Print(table.CompactLog(arguments.from_version, arguments.to_version,
                                arguments.plan.dry_run, arguments.stop),
               arguments);
}

Status RunDropFeature(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  return Print(table.DropFeature(arguments.feature, arguments.plan.dry_run, arguments.stop),
               arguments);
}

Status RunRestore(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  AsOf past = arguments.to_version.value_or(0);
  if (arguments.from_timestamp)
    ARROW_RETURN_NOT_OK(ParseZonedTime(*arguments.from_timestamp).Value(&past));
  return Print(table.Restore(past, options, arguments.stop), arguments);
}

Status RunRevert(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  return Print(table.Revert(arguments.to_version.value_or(0), options, arguments.stop), arguments);
}

Status RunClone(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  const ClonePlan plan{.shallow = arguments.shallow, .dry_run = arguments.plan.dry_run};
  return Print(table.Clone(arguments.target, plan, arguments.stop), arguments);
}

Status RunConvert(const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(CheckFormat(arguments));
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  ARROW_ASSIGN_OR_RAISE(const ColumnTypes types, MakeColumnTypes(arguments));
  return Print(
      Convert(arguments.table, {types, arguments.plan.dry_run}, connection, arguments.stop),
      arguments);
}

Status RunDiff(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  const DiffPlan plan{arguments.from_version.value_or(0), arguments.to_version,
                      arguments.keyed.keys};
  const Result<Diff> diff = table.Diff(plan, arguments.stop);
  // A summary has no other form than text and JSON.
  const bool prints_rows =
      arguments.all_rows || !CheckFormat(arguments).ok() || !arguments.output.empty();
  if (!diff.ok() || !prints_rows) return Print(diff, arguments);
  return Output{arguments.format, arguments.output}.Print(*diff->rows);
}

Status RunExplain(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  return Print(table.Explain(query), arguments);
}

Status RunDoctor(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  return Print(table.Doctor(arguments.stop), arguments);
}

Status RunVerify(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, OpenForReport(arguments));
  VerifyPlan plan = arguments.verify;
  plan.dry_run = arguments.plan.dry_run;
  const Result<Verification> report = table.Verify(plan, arguments.stop);
  ARROW_RETURN_NOT_OK(Print(report, arguments));
  return report->ok() ? Status::OK()
                      : MakeError(ErrorCode::kCorruptTable, table.location() + " is damaged");
}

}  // namespace ebro::cli
