#include "boundary.h"

using namespace ebro;
using namespace ebro::capi;

namespace {

/// Checks the report before the commit, as no failure may follow that.
template <typename Statement>
void Change(const ebro_commit_options* commit, ebro_report* report, Statement statement) {
  if (report != nullptr) CheckSize(report, SIZE_MAX);
  const ebro_commit_options given = Read(commit);
  const WriteReport done =
      Unwrap(statement(given, ToCommitOptions(given), ToStopToken(given.cancel)));
  if (report == nullptr) return;
  const ebro_report whole{report->size,       done.version,      done.rows_inserted,
                          done.rows_updated,  done.rows_deleted, done.files_added,
                          done.files_removed, done.files_masked, done.skipped ? 1 : 0};
  std::memcpy(report, &whole, std::min(report->size, sizeof whole));
}

WritePlan PlanOf(const ebro_write_options* options, const ebro_pairs& parameters,
                 CommitOptions commit) {
  const ebro_write_options given = Read(options);
  WritePlan plan{.replace_where = FilterIfAny(given.replace_where, parameters),
                 .dynamic_partitions = given.dynamic_partitions != 0,
                 .partition_by = ListIfAny(given.partition_by),
                 .cluster_by = ListIfAny(given.cluster_by),
                 .table_properties = ToMap(given.table_properties),
                 .description = TextIfAny(given.description),
                 .dry_run = commit.dry_run,
                 .app_transaction = std::move(commit.app_transaction),
                 .commit_metadata = std::move(commit.commit_metadata),
                 .if_version = commit.if_version};
  Check(plan.SetMode(TextIfAny(given.mode).value_or("append"),
                     TextIfAny(given.schema_mode).value_or("")));
  return plan;
}

Result<WriteReport> Merge(const DeltaTable& table, arrow::RecordBatchReader& source,
                          const ebro_merge_options& given, const ebro_pairs& parameters,
                          const CommitOptions& options, const StopToken& stop) {
  const bool is_keyed = given.keys.count > 0;
  if (is_keyed ? given.on != nullptr || given.clauses.count > 0
               : given.on == nullptr || given.delete_missing != 0)
    Refuse("a merge has either keys, or a condition and clauses");
  if (is_keyed) {
    return table.MergeKeyed(source,
                            {.keys = ToList(given.keys),
                             .delete_missing = given.delete_missing != 0,
                             .allow_empty = given.allow_empty != 0,
                             .merge_schema = given.merge_schema != 0},
                            options, stop);
  }
  MergePlan plan{.on = given.on,
                 .parameters = ToParameters(parameters),
                 .merge_schema = given.merge_schema != 0};
  for (const std::string& clause : ToList(given.clauses))
    plan.clauses.push_back(Unwrap(MergeClause::Parse(clause)));
  return table.Merge(source, plan, options, stop);
}

}  // namespace

ebro_error* ebro_table_create(const ebro_connection* connection, const char* path,
                              ArrowSchema* schema, const ebro_write_options* options,
                              ebro_table** out) {
  return Guard([&] {
    const auto columns = Unwrap(arrow::ImportSchema(Needed(schema, "the schema")));
    Needed(out, "out");
    *out = new ebro_table{Unwrap(DeltaTable::Create(
        Needed(path, "the path"), columns, PlanOf(options, {}, {}), ToConnection(connection)))};
  });
}

ebro_error* ebro_write(const ebro_connection* connection, const char* path, ArrowArrayStream* rows,
                       const ebro_write_options* options, const ebro_commit_options* commit,
                       ebro_report* report) {
  return Guard([&] {
    const Reader data = Import(rows);
    Change(commit, report, [&](const auto& given, const auto& how, const auto& stop) {
      return Write(Needed(path, "the path"), *data, PlanOf(options, given.parameters, how),
                   ToConnection(connection), stop);
    });
  });
}

ebro_error* ebro_table_write(const ebro_table* table, ArrowArrayStream* rows,
                             const ebro_write_options* options, const ebro_commit_options* commit,
                             ebro_report* report) {
  return Guard([&] {
    const Reader data = Import(rows);
    Change(commit, report, [&](const auto& given, const auto& how, const auto& stop) {
      return TableOf(table).Write(*data, PlanOf(options, given.parameters, how), stop);
    });
  });
}

ebro_error* ebro_table_delete(const ebro_table* table, const char* where,
                              const ebro_commit_options* commit, ebro_report* report) {
  return Guard([&] {
    Change(commit, report, [&](const auto& given, const auto& how, const auto& stop) {
      return TableOf(table).Delete(Sql{Needed(where, "where"), ToParameters(given.parameters)}, how,
                                   stop);
    });
  });
}

ebro_error* ebro_table_update(const ebro_table* table, const char* set, const char* where,
                              const ebro_commit_options* commit, ebro_report* report) {
  return Guard([&] {
    Change(commit, report, [&](const auto& given, const auto& how, const auto& stop) {
      const UpdatePlan plan{Unwrap(Assignment::Parse(Needed(set, "set"))),
                            FilterIfAny(where, given.parameters), ToParameters(given.parameters)};
      return TableOf(table).Update(plan, how, stop);
    });
  });
}

ebro_error* ebro_table_merge(const ebro_table* table, ArrowArrayStream* source,
                             const ebro_merge_options* options, const ebro_commit_options* commit,
                             ebro_report* report) {
  return Guard([&] {
    const Reader data = Import(source);
    Change(commit, report, [&](const auto& given, const auto& how, const auto& stop) {
      return Merge(TableOf(table), *data, Read(options), given.parameters, how, stop);
    });
  });
}

ebro_error* ebro_table_commit_files(const ebro_table* table, const ebro_file* const* files,
                                    size_t count, const ebro_commit_options* commit,
                                    ebro_report* report) {
  return Guard([&] {
    std::vector<WrittenFile> written;
    for (size_t i = 0; i < count; ++i) {
      const ebro_file given = Read(Needed(Needed(files, "files")[i], "a file"));
      WrittenFile& file = written.emplace_back(WrittenFile{
          .path = Needed(given.path, "a file's path"), .statistics = TextIfAny(given.statistics)});
      for (const auto& [key, value] : ToSpan(given.partition_values))
        file.partition_values[key] = TextIfAny(value);
    }
    Change(commit, report, [&](const auto& /*given*/, const auto& how, const auto& stop) {
      return TableOf(table).CommitFiles(written, how, stop);
    });
  });
}
