#include "write/pipeline.h"

#include <arrow/api.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "expr/kernels.h"
#include "protocol/field_index.h"
#include "protocol/partition_values.h"
#include "protocol/schema.h"
#include "write/conform.h"

namespace ebro {

Result<ArrayPtr> AsStoredInPartition(const ArrayPtr& values) {
  if (!is_binary_like(values->type_id())) return values;
  const auto& texts = As<arrow::BinaryArray>(*values);
  if (std::none_of(texts.begin(), texts.end(),
                   [](auto text) { return text && MeansNullPartition(*text); }))
    return values;
  const auto stored = [](std::string_view text) {
    return MeansNullPartition(text) ? std::nullopt : std::optional(text);
  };
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum result, RowKernel(values->type(), stored)({values}));
  return result.make_array();
}

Pipeline::Pipeline(DefinitionPtr table, SchemaPtr data, bool truncate_nanoseconds)
    : table_(std::move(table)),
      data_(std::move(data)),
      truncate_nanoseconds_(truncate_nanoseconds) {
  const FieldIndex given(data_->fields());
  for (const FieldPtr& field : table_->schema->fields())
    sources_.push_back(given.Find(field->name()));
}

void Pipeline::Fill(int column, std::set<int> reads,
                    std::function<Result<ArrayPtr>(const RowsInFlight&)> compute) {
  filled_.insert(column);
  auto run = [column, compute = std::move(compute), table = table_](RowsInFlight& rows) -> Status {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, compute(rows));
    ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*values)));
    ARROW_ASSIGN_OR_RAISE(rows.columns[column],
                          table->IsPartitionColumn(column) ? AsStoredInPartition(values) : values);
    return Status::OK();
  };
  fills_.push_back({std::move(reads), std::move(run)});
}

std::set<int> Pipeline::ColumnsRead() const {
  std::set<int> columns;
  for (const auto* stages : {&fills_, &checks_}) {
    for (const Stage& stage : *stages) columns.insert(stage.reads.begin(), stage.reads.end());
  }
  return columns;
}

Status Pipeline::CheckSchema() const {
  arrow::FieldVector needed = table_->row_schema->fields();
  for (const int column : filled_) needed[column] = nullptr;
  std::erase(needed, nullptr);
  return CheckAssignable(*data_, needed, Statement::kWrite);
}

Result<BatchPtr> Pipeline::Run(const Context& context, const arrow::RecordBatch& batch) const {
  if (!batch.schema()->Equals(*data_))
    return Error(ErrorCode::kSchemaMismatch, "a batch does not have its stream's schema");
  const arrow::FieldVector& fields = table_->row_schema->fields();
  RowsInFlight rows{.count = batch.num_rows()};
  ARROW_ASSIGN_OR_RAISE(
      rows.columns,
      context.Map<ArrayPtr>(
          fields.size(), rows.count * batch.num_columns(), [&](size_t i) -> Result<ArrayPtr> {
            const ArrayPtr given = sources_[i] ? batch.column(*sources_[i])
                                               : std::make_shared<arrow::NullArray>(rows.count);
            return ConformInput(given, *fields[i], truncate_nanoseconds_);
          }));
  ARROW_RETURN_NOT_OK(Finish(rows));
  return arrow::RecordBatch::Make(table_->row_schema, rows.count, std::move(rows.columns));
}

Status Pipeline::Finish(RowsInFlight& rows) const {
  for (const int column : table_->partition_columns) {
    if (ArrayPtr& values = rows.columns[column])
      ARROW_RETURN_NOT_OK(AsStoredInPartition(values).Value(&values));
  }
  for (const Stage& fill : fills_) ARROW_RETURN_NOT_OK(fill.run(rows));
  const arrow::FieldVector& fields = table_->row_schema->fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i]->nullable() && rows.columns[i] && rows.columns[i]->null_count() > 0)
      return NullRefused(fields[i]->name());
  }
  for (const Stage& check : checks_) ARROW_RETURN_NOT_OK(check.run(rows));
  return Status::OK();
}

}  // namespace ebro
