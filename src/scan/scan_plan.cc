#include "scan/scan_plan.h"

#include <algorithm>
#include <numeric>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "log/json_log.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

constexpr std::array kRowIdNames = {"_row_id", "_row_commit_version"};

/// Whether partition values alone decide a conjunct.
bool IsSettled(const TableDefinition& table, const Bound& conjunct) {
  return !conjunct.can_fail && std::ranges::all_of(TopLevelColumnsOf(conjunct), [&](int column) {
    return table.IsPartitionColumn(column);
  });
}

}  // namespace

Result<ScanPlan> ScanPlan::Make(const Context& context, const Snapshot& snapshot,
                                const DefinitionPtr& definition,
                                const std::optional<Filter>& filter, Detail detail,
                                const Implication& implication) {
  if (!filter) {
    ARROW_ASSIGN_OR_RAISE(const auto state, snapshot.Files(context, detail));
    return ScanPlan{snapshot.location(), definition, state->live, snapshot.shared_from_this()};
  }
  ARROW_ASSIGN_OR_RAISE(const Bound condition,
                        BindFilter(*filter, *definition->schema, context.NowMicros()));
  return Where(context, snapshot, definition, condition, detail, implication);
}

Result<ScanPlan> ScanPlan::Where(const Context& context, const Snapshot& snapshot,
                                 const DefinitionPtr& definition, const Bound& condition,
                                 Detail detail, const Implication& implication) {
  detail = std::max(detail, IsSettled(*definition, condition) ? Detail::kLayout : Detail::kStats);
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, Make(context, snapshot, definition, std::nullopt, detail));
  ARROW_RETURN_NOT_OK(plan.Restrict(context, condition, implication));
  return plan;
}

Result<ScanPlan> ScanPlan::Of(const Location& location, const DefinitionPtr& definition,
                              const std::vector<DataFile>& files) {
  ARROW_ASSIGN_OR_RAISE(FileBatch batch, ToFileBatch(files));
  return ScanPlan{location, definition, {std::move(batch)}};
}

Status ScanPlan::Restrict(const Context& context, const Bound& wanted,
                          const Implication& implication) {
  std::vector<Bound> on_partitions;
  std::vector<Bound> on_rows;
  for (Bound& conjunct : Conjuncts(wanted))
    (IsSettled(*table, conjunct) ? on_partitions : on_rows).push_back(std::move(conjunct));
  if (!on_rows.empty()) residual = AllOf(std::move(on_rows));
  std::vector<Implied> implied;
  if (residual && implication) ARROW_RETURN_NOT_OK(implication(*table, *residual).Value(&implied));
  const Bound partition_test = AllOf(std::move(on_partitions));

  constexpr int64_t kUsualStatsBytes = 256;
  return context.ForEach(files.size(), CountFiles(files) * kUsualStatsBytes, [&](size_t i) {
    // Partitions go first, so that fewer statistics are parsed.
    ARROW_RETURN_NOT_OK(PruneFiles(*table, files[i], partition_test).Value(&files[i]));
    if (!residual || files[i].size() == 0) return Status::OK();
    return PruneFiles(*table, files[i], *residual, implied).Value(&files[i]);
  });
}

Status ScanPlan::Select(const std::optional<std::vector<std::string>>& names) {
  if (!names) {
    columns.resize(table->schema->num_fields());
    std::iota(columns.begin(), columns.end(), 0);
    return Status::OK();
  }
  for (const std::string& name : *names) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          RequireColumn(*table->schema, name, ErrorCode::kInvalidArgument));
  }
  return Status::OK();
}

Status ScanPlan::SelectRowIds() {
  for (const int column : columns) {
    const FieldPtr& field = table->schema->field(column);
    if (std::ranges::contains(kRowIdNames, field->name()))
      return Error(ErrorCode::kInvalidArgument,
                   "the table has a column '{}' of its own; leave it out to read row ids",
                   field->name());
  }
  ARROW_ASSIGN_OR_RAISE(table, WithRowIds(table));
  const std::optional<int> first = table->row_id_column;
  if (!first) {
    return Error(ErrorCode::kInvalidArgument, "the table has no row ids; set {} to true",
                 property::kRowTracking);
  }
  columns.insert(columns.end(), {*first, *first + 1});
  return Status::OK();
}

Status ScanPlan::Choose(const ScanOptions& options) {
  ARROW_RETURN_NOT_OK(CheckSizes(options));
  limit = options.limit.value_or(INT64_MAX);
  batch_size = options.batch_size;
  layout = options.string_views ? StringLayout::kViews : StringLayout::kOffsets;
  ARROW_RETURN_NOT_OK(Select(options.columns));
  return options.row_ids ? SelectRowIds() : Status::OK();
}

std::set<int> ScanPlan::ColumnsRead() const {
  std::set<int> read = residual ? TopLevelColumnsOf(*residual) : std::set<int>();
  read.insert(columns.begin(), columns.end());
  return read;
}

std::set<int> ScanPlan::LateColumns() const {
  if (!residual && !picking_columns) return {};
  std::set<int> late(columns.begin(), columns.end());
  for (const int column : residual ? TopLevelColumnsOf(*residual) : std::set<int>())
    late.erase(column);
  for (const int column : picking_columns.value_or(std::set<int>())) late.erase(column);
  return late;
}

SchemaPtr ScanPlan::OutputSchema() const {
  arrow::FieldVector fields;
  const int first_hidden = table->row_id_column.value_or(INT32_MAX);
  for (const int column : columns) {
    FieldPtr field = table->row_schema->field(column);
    if (column >= first_hidden) field = field->WithName(kRowIdNames[column - first_hidden]);
    if (layout == StringLayout::kViews && is_binary_like(field->type()->id())) {
      field = field->WithType(field->type()->id() == arrow::Type::STRING ? arrow::utf8_view()
                                                                         : arrow::binary_view());
    }
    fields.push_back(std::move(field));
  }
  return arrow::schema(std::move(fields));
}

Result<DefinitionPtr> WithRowIds(const DefinitionPtr& table) {
  if (!IsActive(*table, "rowTracking")) return table;
  arrow::FieldVector hidden;
  for (const std::string_view key : {property::kRowIdColumn, property::kRowVersionColumn}) {
    const auto name = TextProperty(table->properties(), key);
    if (!name) return Error(ErrorCode::kCorruptTable, "row tracking is enabled without {}", key);
    hidden.push_back(arrow::field(*name, arrow::int64()));
  }
  std::shared_ptr<TableDefinition> wider = table->WithColumns(hidden);
  wider->row_id_column = table->schema->num_fields();
  return wider;
}

Status CheckBatchSize(int64_t batch_size) {
  return batch_size > 0 ? Status::OK()
                        : Error(ErrorCode::kInvalidArgument, "the batch size must be at least 1");
}

Status CheckSizes(const ScanOptions& options) {
  if (options.limit.value_or(0) >= 0) return CheckBatchSize(options.batch_size);
  return Error(ErrorCode::kInvalidArgument, "the limit cannot be negative");
}

Result<FilePtr> OpenDataFile(const Location& table, const DataFile& file) {
  ARROW_ASSIGN_OR_RAISE(const std::string path, table.Resolve(file.path));
  Result<FilePtr> parquet = ParquetFile::Open(table, path, file.size);
  if (!Is(parquet.status(), ErrorCode::kFileNotFound)) return parquet;
  return Error(ErrorCode::kFileNotFound, "the data file {} is gone; {}, a vacuum has removed it",
               path,
               table.RelativePathOf(file.path) ? "if this is an old version"
                                               : "if it was the source's of a shallow clone");
}

}  // namespace ebro
