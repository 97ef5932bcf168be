#include "features/generated_columns.h"

#include <arrow/array.h>
#include <arrow/scalar.h>

#include "expr/functions.h"
#include "features/hooks.h"
#include "features/stored_sql.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using Op = Bound::Op;

bool KeepsOrder(const Bound& expr) {
  return expr.op == Op::kColumn || (expr.op == Op::kMonotonic && KeepsOrder(expr.args[0]));
}

bool ReadsClock(const Expr& expr) {
  return (expr.kind == Expr::Kind::kCall && expr.args.empty() && expr.function != "array") ||
         std::ranges::any_of(expr.args, ReadsClock);
}

/// Whether an expression can be computed, and computed again, from the other columns.
Status CheckGeneration(const TableDefinition& table, const std::string& sql, const Bound& value,
                       const std::string& what) {
  ARROW_ASSIGN_OR_RAISE(const Expr expr, ParseSql({sql}));
  const auto is_computed = [&](int column) {
    const arrow::Field& source = *table.schema->field(column);
    return !MetadataOf(source, kGenerationKey).is_null() ||
           !MetadataOf(source, kIdentityStartKey).is_null();
  };
  if (!ReadsClock(expr) && !IsVariant(*value.type) &&
      std::ranges::none_of(TopLevelColumnsOf(value), is_computed))
    return Status::OK();
  return Error(
      ErrorCode::kInvalidExpression,
      "{} ({}) may not use the time, a generated column or an identity column, or be a variant",
      what, sql);
}

/// For `source op constants` and `partition = generation(source)`, a test of the partition.
Result<std::optional<Bound>> Imply(const Bound& test, const Bound& generation, int source,
                                   Bound partition, int columns) {
  const bool is_range = test.op == Op::kLess || test.op == Op::kLessOrEqual;
  if (test.op != Op::kIn && test.op != Op::kEqual && !(is_range && KeepsOrder(generation)))
    return std::nullopt;
  const size_t side = test.args[0].op == Op::kColumn ? 0 : test.args.size() - 1;
  if (test.args[side].op != Op::kColumn || test.args[side].column != ColumnPath{source} ||
      (test.op != Op::kIn && !test.args[1 - side].is_literal())) {
    return std::nullopt;
  }
  arrow::ArrayVector inputs(columns);
  ARROW_ASSIGN_OR_RAISE(inputs[source], test.op == Op::kIn ? test.value.make_array()
                                                           : Evaluate(test.args[1 - side], {}, 1));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr images,
                        Evaluate(generation, inputs, inputs[source]->length()));
  if (!is_range)
    return BindCall("in", ArgsOf(std::move(partition),
                                 Bound::Literal(std::make_shared<arrow::ListScalar>(images))));
  ARROW_ASSIGN_OR_RAISE(ScalarPtr limit, images->GetScalar(0));
  return BindCall(side == 0 ? "<=" : ">=",
                  ArgsOf(std::move(partition), Bound::Literal(std::move(limit))));
}

/// Makes `time < t` into `time <= t - 1`, so that a range that ends at midnight leaves the next day
/// out.
Bound Tighten(Bound test) {
  if (test.op == Op::kLess && test.args[1].is_literal() &&
      test.args[1].type->id() == arrow::Type::TIMESTAMP) {
    const auto& end = test.args[1].value.scalar_as<arrow::TimestampScalar>();
    if (end.is_valid && end.value > INT64_MIN)
      test.args[1] =
          Bound::Literal(std::make_shared<arrow::TimestampScalar>(end.value - 1, end.type));
  }
  return test;
}

}  // namespace

/// Computes each generated column that the data lacks, and checks each that it has.
Status AddGeneratedColumns(const Context& context, Pipeline& pipeline) {
  const TableDefinition& table = *pipeline.table();
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    const arrow::Field& field = *table.schema->field(column);
    const auto sql = MetadataOf(field, kGenerationKey).string();
    if (!sql) continue;
    const TypePtr& type = table.row_schema->field(column)->type();
    const std::string what = fmt::format("the generated column '{}'", field.name());
    ARROW_ASSIGN_OR_RAISE(Bound value, BindStored(context, table, *sql, what, type));
    ARROW_RETURN_NOT_OK(CheckGeneration(table, *sql, value, what));
    if (pipeline.DataHas(column)) {
      ARROW_ASSIGN_OR_RAISE(Bound equal,
                            BindCall("<=>", ArgsOf(Bound::Column(column, type), std::move(value))));
      pipeline.Check(
          Require(pipeline.table(), std::move(equal),
                  fmt::format("the rule that '{}' is generated as {}", field.name(), *sql)));
    } else {
      pipeline.Fill(column, TopLevelColumnsOf(value), [what, value](const RowsInFlight& rows) {
        return Annotate(Evaluate(value, rows.columns, rows.count), what);
      });
    }
  }
  return Status::OK();
}

Result<std::vector<Implied>> ImplyGeneratedPartitions(const TableDefinition& table,
                                                      const Bound& condition) {
  std::vector<Implied> implied;
  for (const int column : table.partition_columns) {
    const auto sql = MetadataOf(*table.schema->field(column), kGenerationKey).string();
    if (!sql) continue;
    // What we cannot bind or evaluate only prunes nothing.
    const TypePtr& type = table.schema->field(column)->type();
    const auto generation =
        ParseSql({*sql}).Map([&](const Expr& expr) { return Bind(expr, *table.schema, 0); });
    const std::set<int> sources = generation.ok() && generation->type->Equals(type)
                                      ? TopLevelColumnsOf(*generation)
                                      : std::set<int>();
    if (sources.size() != 1) continue;
    const int source = *sources.begin();
    const TypePtr& source_type = table.schema->field(source)->type();
    if (is_floating(source_type->id())) continue;  // Equal floats may differ, as 0.0 and -0.0 do.
    for (Bound& test : Conjuncts(condition)) {
      auto found = Imply(Tighten(std::move(test)), *generation, source, Bound::Column(column, type),
                         table.schema->num_fields());
      if (!found.ok() || !*found) continue;
      // Spark takes the day of an instant in its session's zone, so statistics are the better
      // guide.
      implied.push_back({std::move(**found), source_type->Equals(TimestampType())
                                                 ? std::optional(ColumnPath{source})
                                                 : std::nullopt});
    }
  }
  return implied;
}

}  // namespace ebro
