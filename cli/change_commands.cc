#include <fmt/ranges.h>

#include "commands.h"
#include "ebro/text.h"
#include "listing.h"
#include "terminal.h"

namespace ebro::cli {
namespace {

/// A sentence on the rows: what a dry run would do, then what a real one did.
using Summary = std::pair<std::string, std::string>;

Status PrintReport(const WriteReport& report, const Summary& summary, const Arguments& arguments) {
  if (!arguments.format.empty()) {
    const auto count = [](const char* name) { return arrow::field(name, arrow::int64()); };
    Listing listing({count("version"), count("rows_inserted"), count("rows_updated"),
                     count("rows_deleted"), count("files_added"), count("files_removed"),
                     arrow::field("skipped", arrow::boolean()),
                     arrow::field("schema_changes", arrow::utf8()), count("files_masked")});
    listing.Add(report.version, report.rows_inserted, report.rows_updated, report.rows_deleted,
                report.files_added, report.files_removed, report.skipped,
                fmt::to_string(fmt::join(report.schema_changes, "; ")), report.files_masked);
    return listing.Print(arguments);
  }
  if (report.skipped)
    return Output().Print(fmt::format("Skipped; the table stays at version {}.\n", report.version));
  std::string text;
  // A new table's columns are shown only when asked for, by a dry run.
  if (report.version != 0 || arguments.plan.dry_run) {
    for (const std::string& change : report.schema_changes)
      text += "Schema: " + Printable(change) + "\n";
  }
  return Output().Print(
      arguments.plan.dry_run
          ? fmt::format("{}{}Nothing was changed.\n", text, summary.first)
          : fmt::format("{}{}The table is at version {}.\n", text, summary.second, report.version));
}

Status PrintMerged(const WriteReport& report, const Arguments& arguments) {
  const std::string inserted = Counted(report.rows_inserted, "row");
  const auto updated = fmt::group_digits(report.rows_updated);
  const auto deleted = fmt::group_digits(report.rows_deleted);
  return PrintReport(
      report,
      {fmt::format("Would insert {}, update {} and delete {}. ", inserted, updated, deleted),
       fmt::format("Inserted {}, updated {} and deleted {}. ", inserted, updated, deleted)},
      arguments);
}

Result<WriteReport> Merge(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const FileSource source, MakeSource(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  MergePlan plan = arguments.merge;
  ARROW_ASSIGN_OR_RAISE(plan.parameters, MakeParameters(arguments));
  KeyedMergePlan keyed = arguments.keyed;
  keyed.merge_schema = plan.merge_schema = !arguments.schema_mode.empty();
  keyed.truncate_nanoseconds = plan.truncate_nanoseconds = arguments.plan.truncate_nanoseconds;
  if (!keyed.keys.empty()) return table.MergeKeyed(source, keyed, options, arguments.stop);
  for (const std::string& sql : arguments.clauses) {
    ARROW_ASSIGN_OR_RAISE(plan.clauses.emplace_back(), MergeClause::Parse(sql));
  }
  return table.Merge(source, plan, options, arguments.stop);
}

}  // namespace

Status RunCreate(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  ARROW_ASSIGN_OR_RAISE(const WritePlan plan, MakePlan(arguments));
  ARROW_ASSIGN_OR_RAISE(const auto row, ParseType(fmt::format("struct<{}>", arguments.schema)));
  ARROW_RETURN_NOT_OK(DeltaTable::Create(arguments.table, arrow::schema(row->fields()), plan,
                                         connection, arguments.stop));
  return PrintReport({.version = 0}, {}, arguments);
}

Status RunWrite(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  ARROW_ASSIGN_OR_RAISE(const WritePlan plan, MakePlan(arguments));
  ARROW_ASSIGN_OR_RAISE(const FileSource source, MakeSource(arguments));
  ARROW_ASSIGN_OR_RAISE(const WriteReport report,
                        Write(arguments.table, source, plan, connection, arguments.stop));
  const std::string rows = Counted(report.rows_inserted, "row");
  const std::string replaced = report.files_removed + report.files_masked > 0
                                   ? ", in place of " + Counted(report.rows_deleted, "row")
                                   : "";
  return PrintReport(
      report,
      {fmt::format("Would write {}{}. ", rows, replaced),
       fmt::format("Wrote {} in {}{}. ", rows, Counted(report.files_added, "file"), replaced)},
      arguments);
}

Status RunDelete(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  if (!query.filter && !arguments.all_rows)
    return MakeError(ErrorCode::kInvalidArgument,
                     "say which rows with --where, or every row with --all");
  ARROW_ASSIGN_OR_RAISE(const WriteReport report,
                        table.Delete(query.filter.value_or(Sql{"true"}), options, arguments.stop));
  const std::string rows = Counted(report.rows_deleted, "row") + ". ";
  return PrintReport(report, {"Would delete " + rows, "Deleted " + rows}, arguments);
}

Status RunUpdate(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  UpdatePlan plan{.where = query.filter};
  ARROW_ASSIGN_OR_RAISE(plan.parameters, MakeParameters(arguments));
  for (const std::string& sql : arguments.assignments) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<Assignment> some, Assignment::Parse(sql));
    plan.set.insert(plan.set.end(), some.begin(), some.end());
  }
  ARROW_ASSIGN_OR_RAISE(const WriteReport report, table.Update(plan, options, arguments.stop));
  const std::string rows = Counted(report.rows_updated, "row") + ". ";
  return PrintReport(report, {"Would update " + rows, "Updated " + rows}, arguments);
}

Status RunMerge(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const WriteReport report, Merge(arguments));
  return PrintMerged(report, arguments);
}

Status RunApplyChanges(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const FileSource events, MakeSource(arguments));
  ARROW_ASSIGN_OR_RAISE(const ChangesPlan plan, MakeChangesPlan(arguments));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions options, MakeCommitOptions(arguments));
  ARROW_ASSIGN_OR_RAISE(const WriteReport report,
                        table.ApplyChanges(events, plan, options, arguments.stop));
  return PrintMerged(report, arguments);
}

Status RunAlter(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Alteration alteration, arguments.alteration());
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const WriteReport report,
                        table.Alter({alteration}, arguments.if_version, arguments.stop));
  return PrintReport(report, {}, arguments);
}

}  // namespace ebro::cli
