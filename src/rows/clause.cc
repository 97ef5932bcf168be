#include "rows/clause.h"

#include <algorithm>

#include <arrow/api.h>

#include "base/array_size.h"
#include "base/cells.h"
#include "base/null_array.h"
#include "features/hooks.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

int64_t BytesOfLiterals(const Bound& expr) {
  int64_t bytes = 0;
  if (expr.is_literal() && !is_fixed_width(expr.type->id())) {
    const auto value = Evaluate(expr, {}, 1);
    bytes = value.ok() ? SizeOf(*BatchOf({*value}, 1)) : 0;
  }
  for (const Bound& arg : expr.args) bytes += BytesOfLiterals(arg);
  return bytes;
}

}  // namespace

Result<Clause> Clause::Bind(const Scope& scope, const MergeClause& written, IdentityMarks& marks) {
  Clause clause(written.action);
  if (written.condition) {
    ARROW_ASSIGN_OR_RAISE(Bound condition, scope.Bind(*written.condition, written.when));
    ARROW_ASSIGN_OR_RAISE(clause.condition, AsCondition(std::move(condition)));
  }
  if (written.action == Action::kDelete) return clause;
  ARROW_ASSIGN_OR_RAISE(clause.values_, BindAssignments(scope, written));

  // An updated row brings all of its columns but the generated ones, which are computed again.
  const bool updates = written.action == Action::kUpdate;
  arrow::FieldVector brought;
  for (int column = 0; column < scope.table->schema->num_fields(); ++column) {
    const FieldPtr& field = scope.table->schema->field(column);
    const bool assigned = clause.values_.contains(column);
    if (assigned || (updates && MetadataOf(*field, kGenerationKey).is_null()))
      brought.push_back(field);
    if (assigned && updates && !MetadataOf(*field, kIdentityStartKey).is_null())
      clause.identities_.insert(column);
  }
  const auto pipeline = std::make_shared<Pipeline>(scope.table, arrow::schema(std::move(brought)));
  ARROW_RETURN_NOT_OK(updates ? AddRowRules(scope.context, *pipeline)
                              : AddFeatureStages(scope.context, *pipeline, marks));
  clause.pipeline_ = pipeline;
  return clause;
}

std::set<int> Clause::ColumnsWritten() const {
  std::set<int> columns = pipeline_ ? pipeline_->filled() : std::set<int>();
  for (const auto& [column, value] : values_) columns.insert(column);
  return columns;
}

std::set<int> Clause::ColumnsRead() const {
  std::set<int> columns = condition ? TopLevelColumnsOf(*condition) : std::set<int>();
  if (action_ != Action::kUpdate) return columns;
  for (const auto& [column, value] : values_) {
    columns.merge(TopLevelColumnsOf(value));
    if (skips_unchanged || identities_.contains(column)) columns.insert(column);
  }
  columns.merge(pipeline_->ColumnsRead());
  return columns;
}

int64_t Clause::ConstantBytes() const {
  int64_t bytes = 0;
  for (const auto& [column, value] : values_) bytes += 8 + BytesOfLiterals(value);
  return bytes;
}

Result<JoinedRows> Clause::WithoutUnchanged(JoinedRows rows) const {
  // A row that differs in one column needs no other, so those that are quick to read go first.
  std::vector<std::pair<int, const Bound*>> order;
  for (const auto& [column, value] : values_) order.emplace_back(column, &value);
  std::ranges::stable_partition(
      order, [](const auto& it) { return is_fixed_width(it.second->type->id()); });

  RowList unchanged = AllRows(rows.size());
  JoinedRows rest = rows;
  for (const auto& [column, value] : order) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr old, rest.Evaluate(Bound::Column(column, value->type)));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr fresh, rest.Evaluate(*value));
    const RowList same = SameRows(old, fresh);
    if (same.empty()) return rows;
    rest.target().KeepOnly({});
    if (same.size() == unchanged.size()) continue;
    ARROW_ASSIGN_OR_RAISE(rest, rest.Take(same));
    for (size_t i = 0; i < same.size(); ++i) unchanged[i] = unchanged[same[i]];
    unchanged.resize(same.size());
  }
  return rows.Take(OtherRows(unchanged, rows.size()));
}

Status Clause::CheckIdentities(JoinedRows& rows, const arrow::ArrayVector& made) const {
  for (const int column : identities_) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr old, rows.Evaluate(Bound::Column(column, arrow::int64())));
    if (old->Equals(made[column])) continue;
    return Error(ErrorCode::kConstraintViolation, "the identity column '{}' cannot be changed",
                 pipeline_->table()->schema->field(column)->name());
  }
  return Status::OK();
}

Result<arrow::ArrayVector> Clause::Make(JoinedRows& rows) const {
  const arrow::FieldVector& fields = pipeline_->table()->row_schema->fields();
  const std::set<int> written = ColumnsWritten();
  const std::set<int> checked = pipeline_->ColumnsRead();
  RowsInFlight made{arrow::ArrayVector(fields.size()), rows.size()};
  for (int column = 0; column < std::ssize(fields); ++column) {
    ArrayPtr& values = made.columns[column];
    if (const auto value = values_.find(column); value != values_.end()) {
      ARROW_ASSIGN_OR_RAISE(values, rows.Evaluate(value->second));
      ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*values)));
    } else if (action_ == Action::kInsert) {
      ARROW_ASSIGN_OR_RAISE(values, MakeNullArray(fields[column]->type(), rows.size()));
    } else if (checked.contains(column) && !written.contains(column)) {
      ARROW_ASSIGN_OR_RAISE(values, rows.Evaluate(Bound::Column(column, fields[column]->type())));
    }
  }
  ARROW_RETURN_NOT_OK(CheckIdentities(rows, made.columns));
  ARROW_RETURN_NOT_OK(pipeline_->Finish(made));
  for (const int column : checked) {
    if (action_ == Action::kUpdate && !written.contains(column)) made.columns[column] = nullptr;
  }
  return std::move(made.columns);
}

Status Dispatch(const Clauses& clauses, JoinedRows rows,
                const std::function<Status(const Clause&, JoinedRows)>& act) {
  for (const Clause& clause : clauses) {
    if (rows.size() == 0) break;
    if (!clause.condition) return act(clause, std::move(rows));
    ARROW_ASSIGN_OR_RAISE(const RowList chosen, rows.Where(*clause.condition));
    if (chosen.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(JoinedRows own, rows.Take(chosen));
    ARROW_RETURN_NOT_OK(act(clause, std::move(own)));
    if (&clause != &clauses.back())
      ARROW_RETURN_NOT_OK(rows.Take(OtherRows(chosen, rows.size())).Value(&rows));
  }
  return Status::OK();
}

}  // namespace ebro
