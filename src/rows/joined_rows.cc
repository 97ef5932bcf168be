#include "rows/joined_rows.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/array_size.h"

namespace ebro {

int FirstSourceColumn(const TableDefinition& table) { return table.schema->num_fields() + 2; }

Result<ArrayPtr> JoinedRows::Evaluate(const Bound& expr) {
  std::set<int> wanted = TopLevelColumnsOf(expr);
  arrow::ArrayVector columns(wanted.empty() ? 0 : *wanted.rbegin() + 1);
  for (; source_.batch && !wanted.empty() && *wanted.rbegin() >= source_.first_column;
       wanted.erase(*wanted.rbegin())) {
    const int column = *wanted.rbegin();
    ArrayPtr& values = gathered_[column];
    if (!values) {
      ARROW_ASSIGN_OR_RAISE(
          values, TakeRows(source_.batch->column(column - source_.first_column), source_.rows));
      ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*values)));
    }
    columns[column] = values;
  }
  if (!wanted.empty()) ARROW_RETURN_NOT_OK(target().Load(wanted));
  for (const int column : wanted) columns[column] = target().columns()[column];
  return ebro::Evaluate(expr, columns, size());
}

Result<RowList> JoinedRows::Where(const Bound& condition) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr holds, Evaluate(condition));
  return TrueRows(*holds);
}

Result<JoinedRows> JoinedRows::Take(const RowList& rows) const {
  if (std::ssize(rows) == size()) return auto(*this);
  JoinedRows part(std::nullopt, {source_.batch, source_.first_column});
  if (target_) ARROW_RETURN_NOT_OK(target_->Take(rows).Value(&part.target_));
  if (source_.batch) {
    part.source_.rows.reserve(rows.size());
    for (const uint32_t row : rows) part.source_.rows.push_back(source_.rows[row]);
  }
  return part;
}

}  // namespace ebro
