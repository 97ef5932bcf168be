#include "ops/commit_files.h"

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>

#include "datafile/file_mapping.h"
#include "datafile/footer_statistics.h"
#include "features/hooks.h"
#include "features/stored_sql.h"
#include "protocol/features.h"
#include "protocol/schema.h"
#include "scan/scanner.h"
#include "write/conform.h"

namespace ebro {
namespace {

Status CheckHasNoRules(const Context& context, const DefinitionPtr& table) {
  const auto refuse = [](std::string_view what) {
    return Error(ErrorCode::kUnsupportedFeature,
                 "the table has {}, which Ebro cannot vouch for in files that it did not write; "
                 "give it the rows instead",
                 what);
  };
  for (const char* feature : {"checkConstraints", "generatedColumns", "identityColumns",
                              "invariants", "icebergCompatV1", "icebergCompatV2"}) {
    if (IsActive(*table, feature)) return refuse(feature);
  }
  if (table->FileSchema()->num_fields() != table->DataSchema()->num_fields())
    return refuse("partition columns in its files");
  for (const FieldPtr& column : table->row_schema->fields()) {
    if (!column->type()->Equals(WithNullableFields(column)->type()))
      return refuse(fmt::format("NOT NULL within '{}'", column->name()));
  }
  Pipeline pipeline(table, table->row_schema);
  ARROW_RETURN_NOT_OK(AddRowRules(context, pipeline));
  return pipeline.ColumnsRead().empty() ? Status::OK() : refuse("rules for its values");
}

Result<NullableStrings> PartitionOf(const TableDefinition& table, const WrittenFile& written) {
  NullableStrings values;
  for (const auto& [name, value] : written.partition_values) {
    const std::optional<int> column = FindField(table.schema->fields(), name);
    if (!column || !table.IsPartitionColumn(*column))
      return BadArgument("'{}' is not a partition column", name);
    values[table.PhysicalName(*table.schema->field(*column))] = value;
  }
  if (values.size() == table.partition_columns.size()) return values;
  return BadArgument("it needs a value for each partition column");
}

/// A column that the table does not know would be lost, as under column mapping all may be.
Status CheckColumns(const TableDefinition& table, const ParquetFile& file) {
  std::set<const FileField*> known;
  for (const FieldPtr& column : table.schema->fields())
    known.insert(FileMapping(table, file).Find(file, {column}));
  for (const FileField& column : file.columns()) {
    if (known.contains(&column)) continue;
    return Error(ErrorCode::kSchemaMismatch, "the table has no column that is stored as '{}'",
                 column.field->name());
  }
  return Status::OK();
}

/// Reads a row to see that the types fit, and as many as it takes to rule out a forbidden null.
Status CheckRows(const Context& context, const Snapshot& base, const DataFile& file) {
  const TableDefinition& table = *base.table();
  ARROW_ASSIGN_OR_RAISE(const ScanPlan all, ScanPlan::Of(base.location(), base.table(), {file}));
  ScanPlan first = all;
  ARROW_RETURN_NOT_OK(first.Choose({.limit = 1}));
  const Status status = MakeScanner(context, std::move(first))->Next().status();
  if (Is(status, ErrorCode::kCorruptTable))
    return MakeError(ErrorCode::kSchemaMismatch, status.message());
  ARROW_RETURN_NOT_OK(status);
  for (const FieldPtr& column : table.schema->fields()) {
    if (column->nullable()) continue;
    // The caller's statistics are not to be relied on for this.
    ARROW_ASSIGN_OR_RAISE(
        const Bound is_null,
        BindFilter(Sql{QuoteName(column->name()) + " IS NULL"}, *table.schema, 0));
    ScanPlan nulls = all;
    nulls.residual = is_null;
    nulls.limit = 1;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr found, MakeScanner(context, std::move(nulls))->Next());
    if (found) return NullRefused(column->name());
  }
  return Status::OK();
}

Result<DataFile> Examine(const Context& context, const Snapshot& base,
                         const StatisticsPlan& statistics, const WrittenFile& written) {
  const std::filesystem::path path = written.path;
  if (!path.is_relative() || path != path.lexically_normal() || !path.has_filename() ||
      written.path.starts_with('.') || written.path.starts_with(kLogDirectory))
    return BadArgument("a path must lead from the table's root to a data file within it");
  const Location& location = base.location();
  ARROW_ASSIGN_OR_RAISE(const ObjectInfo stored,
                        location.store().Stat(location.PathOf(written.path)));
  DataFile file{.path = EncodePath(written.path),
                .size = stored.size,
                .modification_time_ms = stored.modified_ms};
  ARROW_ASSIGN_OR_RAISE(file.partition_values, PartitionOf(*base.table(), written));
  ARROW_ASSIGN_OR_RAISE(const FilePtr parquet, OpenDataFile(location, file));
  ARROW_RETURN_NOT_OK(CheckColumns(*base.table(), *parquet));
  ARROW_RETURN_NOT_OK(CheckRows(context, base, file));
  ARROW_ASSIGN_OR_RAISE(
      file.stats, written.statistics ? *written.statistics
                                     : StatisticsFromFooter(*parquet, *base.table(), statistics));
  if (Json::Parse(*file.stats).ok() && file.CountRecords() == parquet->rows()) return file;
  return BadArgument("its statistics must be JSON whose numRecords is {}", parquet->rows());
}

Status CheckAreNew(const Context& context, const Snapshot& base,
                   const std::vector<DataFile>& files) {
  const Location& location = base.location();
  std::set<std::string> names;
  for (const DataFile& file : files) {
    if (!names.insert(location.NameOf(file.path)).second)
      return BadArgument("{} is given twice", file.path);
  }
  ARROW_ASSIGN_OR_RAISE(const auto state, base.Files(context, Detail::kIdentity));
  for (const FileBatch& live : state->live) {
    for (int64_t row = 0; row < live.size(); ++row) {
      if (names.contains(location.NameOf(live.path(row))))
        return BadArgument("{} is in the table already", live.path(row));
    }
  }
  return Status::OK();
}

Result<Outcome> AddFiles(const Context& context, const Snapshot& base,
                         const std::vector<WrittenFile>& written) {
  ARROW_RETURN_NOT_OK(CheckHasNoRules(context, base.table()));
  ARROW_ASSIGN_OR_RAISE(const StatisticsPlan statistics, StatisticsPlan::Make(*base.table()));
  const Location& location = base.location();
  Outcome outcome{{.operation = "WRITE", .parameters = {{"mode", "Append"}}}};
  ARROW_ASSIGN_OR_RAISE(
      outcome.changes.adds,
      location.ForRequests(context).Map<DataFile>(written.size(), 0, [&](size_t i) {
        return Annotate(Examine(context, base, statistics, written[i]), written[i].path);
      }));
  ARROW_RETURN_NOT_OK(CheckAreNew(context, base, outcome.changes.adds));
  std::vector<std::string> paths;
  for (const WrittenFile& file : written) paths.push_back(file.path);
  ARROW_RETURN_NOT_OK(location.store().Sync(location.root(), paths));
  for (const DataFile& file : outcome.changes.adds) {
    outcome.report.rows_inserted += file.CountRecords().value_or(0);
    outcome.reads.files.insert(location.NameOf(file.path));  // A rival must not add it first.
  }
  outcome.changes.metrics = {{"numFiles", std::ssize(written)},
                             {"numOutputRows", outcome.report.rows_inserted},
                             {"numOutputBytes", SumSizes(outcome.changes.adds)}};
  return outcome;
}

}  // namespace

Result<WriteReport> RunCommitFiles(const Context& context, Session& session,
                                   const std::vector<WrittenFile>& files,
                                   const CommitOptions& options) {
  return session.Run(context, options, Patience::kEndless,
                     [&](const SnapshotPtr& base) -> Result<Outcome> {
                       ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
                       return AddFiles(context, *base, files);
                     });
}

}  // namespace ebro
