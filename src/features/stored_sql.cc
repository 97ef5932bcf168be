#include "features/stored_sql.h"

#include <absl/strings/str_replace.h>
#include <arrow/array.h>
#include <fmt/ranges.h>

#include "base/json_writer.h"
#include "base/value_text.h"
#include "expr/casts.h"
#include "expr/kernels.h"
#include "scan/file_pruning.h"
#include "write/exact_cast.h"

namespace ebro {

Result<Bound> BindStored(const Context& context, const TableDefinition& table,
                         const std::string& sql, std::string_view what, const TypePtr& type) {
  const auto bind = [&]() -> Result<Bound> {
    const int64_t now = context.NowMicros();
    if (!type) return BindFilter(Sql{sql}, *table.schema, now);
    ARROW_ASSIGN_OR_RAISE(const Expr expr, ParseSql({sql}));
    ARROW_ASSIGN_OR_RAISE(Bound value, Bind(expr, *table.schema, now));
    if (value.type->Equals(type) || !IsNumber(*value.type) || !IsNumber(*type))
      return Coerce(std::move(value), type);
    const auto exactly = [type,
                          sql](const std::vector<arrow::Datum>& args) -> Result<arrow::Datum> {
      if (args[0].is_array()) return CastExactly(args[0].make_array(), type, sql);
      ARROW_ASSIGN_OR_RAISE(ArrayPtr one, arrow::MakeArrayFromScalar(*args[0].scalar(), 1));
      ARROW_ASSIGN_OR_RAISE(one, CastExactly(one, type, sql));
      return one->GetScalar(0);
    };
    return MakeCall(type, ArgsOf(std::move(value)), exactly, Failure::kPossible);
  };
  return Annotate(bind(), fmt::format("{} ({})", what, sql));
}

Pipeline::Stage Require(const DefinitionPtr& table, Bound condition, std::string what) {
  std::set<int> reads = TopLevelColumnsOf(condition);
  auto run = [table, condition = std::move(condition),
              what = std::move(what)](RowsInFlight& rows) -> Status {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr result,
                          Annotate(Evaluate(condition, rows.columns, rows.count), what));
    const auto& holds = As<arrow::BooleanArray>(*result);
    if (holds.true_count() == rows.count) return Status::OK();
    int64_t row = 0;
    while (holds[row] == true) ++row;
    std::vector<std::string> values;
    for (const int column : TopLevelColumnsOf(condition)) {
      values.push_back(
          DescribeValue(table->schema->field(column)->name(), *rows.columns[column], row));
    }
    return Error(ErrorCode::kConstraintViolation, "{} does not hold for a row with {}", what,
                 fmt::join(values, ", "));
  };
  return {std::move(reads), std::move(run)};
}

std::string DescribeValue(const std::string& name, const arrow::Array& values, int64_t row) {
  return fmt::format("{} = {}", name,
                     values.IsNull(row) ? "NULL" : Utf8Prefix(PlainText(values, row), 100));
}

std::string QuoteName(std::string_view name) {
  return "`" + absl::StrReplaceAll(name, {{"`", "``"}}) + "`";
}

}  // namespace ebro
