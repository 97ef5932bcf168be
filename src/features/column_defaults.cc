#include <arrow/array.h>
#include <arrow/scalar.h>

#include "features/hooks.h"
#include "features/stored_sql.h"
#include "protocol/features.h"
#include "protocol/schema.h"

namespace ebro {

/// Gives a column that the data lacks its `CURRENT_DEFAULT`. An explicit null stays null.
Status AddColumnDefaults(const Context& context, Pipeline& pipeline) {
  const TableDefinition& table = *pipeline.table();
  if (!IsActive(table, "allowColumnDefaults")) return Status::OK();
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    const arrow::Field& field = *table.schema->field(column);
    const auto sql = MetadataOf(field, kDefaultKey).string();
    if (!sql || pipeline.DataHas(column)) continue;
    const std::string what = fmt::format("the default of '{}'", field.name());
    ARROW_ASSIGN_OR_RAISE(Bound value, BindStored(context, table, *sql, what,
                                                  table.row_schema->field(column)->type()));
    if (!value.is_literal() || (IsVariant(*field.type()) && value.value.scalar()->is_valid)) {
      return Error(ErrorCode::kInvalidExpression,
                   "{} ({}) must be a constant, and for a variant NULL", what, *sql);
    }
    pipeline.Fill(column, {}, [value = std::move(value)](const RowsInFlight& rows) {
      return Evaluate(value, {}, rows.count);
    });
  }
  return Status::OK();
}

}  // namespace ebro
