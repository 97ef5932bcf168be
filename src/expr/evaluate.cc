#include <algorithm>

#include <arrow/array.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>
#include <arrow/scalar.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "expr/bound.h"

namespace ebro {
namespace {

using arrow::Datum;
using arrow::compute::CallFunction;
using Op = Bound::Op;

/// Evaluates whole columns at a time, yet fails only where Spark, going row by row, would:
/// `b != 0 AND a / b > 1` must not divide by zero. So each step knows the rows that reach it.
class Evaluator {
 public:
  Evaluator(const arrow::ArrayVector& columns, int64_t rows) : columns_(columns), rows_(rows) {}

  /// `reached` is a mask without nulls; unset means every row.
  Result<Datum> Run(const Bound& expr, const ArrayPtr& reached) {
    switch (expr.op) {
      case Op::kLiteral:
        return expr.value;
      case Op::kColumn: {
        ARROW_ASSIGN_OR_RAISE(ArrayPtr values,
                              Descend(columns_[expr.column[0]], std::span(expr.column).subspan(1)));
        return values;
      }
      case Op::kAnd:
      case Op::kOr:
        return Connect(expr, reached);
      case Op::kCase:
        return Case(expr, reached);
      case Op::kCoalesce:
        return Coalesce(expr, reached);
      default:
        return Call(expr, reached);
    }
  }

  Result<ArrayPtr> RunToArray(const Bound& expr, const ArrayPtr& reached) {
    ARROW_ASSIGN_OR_RAISE(const Datum result, Run(expr, reached));
    return ToArray(result);
  }

 private:
  Result<ArrayPtr> ToArray(const Datum& values) const {
    if (values.is_array()) return values.make_array();
    ARROW_RETURN_NOT_OK(CheckResultBytes(*values.type(), {&values, 1}));
    return arrow::MakeArrayFromScalar(*values.scalar(), rows_);
  }

  /// A string, list or struct may take as much as all the arguments that it is made of.
  Status CheckResultBytes(const arrow::DataType& type, std::span<const Datum> args) const {
    if (is_fixed_width(type.id()) || rows_ <= 1) return Status::OK();
    int64_t size_bytes = 0;
    for (const Datum& arg : args) {
      if (arg.is_array()) {
        size_bytes += GetDecodedBytes(*arg.array(), 0, arg.length());
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr value, arrow::MakeArrayFromScalar(*arg.scalar(), 1));
      size_bytes += rows_ * GetDecodedBytes(*value);
    }
    return CheckBatchBytes(size_bytes);
  }

  Result<Datum> Choose(const Datum& mask, const Datum& if_true, const Datum& if_false) const {
    ARROW_RETURN_NOT_OK(CheckResultBytes(*if_true.type(), std::array{if_true, if_false}));
    return CallFunction("if_else", {mask, if_true, if_false});
  }

  /// The rows of `reached` where `mask` is `wanted`. A null in `mask` counts as `if_null`.
  Result<ArrayPtr> Narrow(const ArrayPtr& reached, const Datum& mask, bool wanted, bool if_null) {
    ARROW_ASSIGN_OR_RAISE(Datum kept, CallFunction("coalesce", {mask, Datum(if_null)}));
    if (!wanted) {
      ARROW_ASSIGN_OR_RAISE(kept, CallFunction("invert", {kept}));
    }
    if (reached) {
      ARROW_ASSIGN_OR_RAISE(kept, CallFunction("and", {kept, reached}));
    }
    return ToArray(kept);
  }

  Result<Datum> Connect(const Bound& expr, const ArrayPtr& reached) {
    const bool undecided = expr.op == Op::kAnd;
    ARROW_ASSIGN_OR_RAISE(Datum result, Run(expr.args[0], reached));
    for (const Bound& arg : std::span(expr.args).subspan(1)) {
      ArrayPtr open;
      if (arg.can_fail) {
        ARROW_ASSIGN_OR_RAISE(open, Narrow(reached, result, undecided, undecided));
      }
      ARROW_ASSIGN_OR_RAISE(const Datum next, Run(arg, open));
      ARROW_ASSIGN_OR_RAISE(result,
                            CallFunction(undecided ? "and_kleene" : "or_kleene", {result, next}));
    }
    return result;
  }

  Result<Datum> Case(const Bound& expr, ArrayPtr reached) {
    std::vector<std::pair<ArrayPtr, Datum>> branches;
    for (size_t i = 0; i + 1 < expr.args.size(); i += 2) {
      ARROW_ASSIGN_OR_RAISE(const Datum condition, Run(expr.args[i], reached));
      ARROW_ASSIGN_OR_RAISE(ArrayPtr chosen, Narrow(reached, condition, true, false));
      ARROW_ASSIGN_OR_RAISE(Datum value, Run(expr.args[i + 1], chosen));
      branches.emplace_back(std::move(chosen), std::move(value));
      ARROW_ASSIGN_OR_RAISE(reached, Narrow(reached, condition, false, false));
    }
    ARROW_ASSIGN_OR_RAISE(Datum result, Run(expr.args.back(), reached));
    for (const auto& [chosen, value] : branches) {
      ARROW_ASSIGN_OR_RAISE(result, Choose(chosen, value, result));
    }
    return result;
  }

  Result<Datum> Coalesce(const Bound& expr, const ArrayPtr& reached) {
    ARROW_ASSIGN_OR_RAISE(Datum result, RunToArray(expr.args[0], reached));
    for (const Bound& arg : std::span(expr.args).subspan(1)) {
      if (result.null_count() == 0) break;
      ARROW_ASSIGN_OR_RAISE(const Datum missing, CallFunction("is_null", {result}));
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr open, Narrow(reached, missing, true, false));
      ARROW_ASSIGN_OR_RAISE(const Datum next, Run(arg, open));
      ARROW_ASSIGN_OR_RAISE(result, Choose(missing, next, result));
    }
    return result;
  }

  Result<Datum> Call(const Bound& expr, const ArrayPtr& reached) {
    std::vector<Datum> args;
    for (const Bound& arg : expr.args) {
      ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Run(arg, reached));
    }
    if (std::ranges::all_of(args, &Datum::is_scalar)) {
      ARROW_ASSIGN_OR_RAISE(args[0], ToArray(args[0]));
    }
    ARROW_RETURN_NOT_OK(CheckResultBytes(*expr.type, args));
    Result<Datum> result = expr.kernel(args);
    if (!result.ok() && reached) {
      // Every kernel that can fail yields null for a null, so nulls hide the other rows from it.
      const Datum nothing = arrow::MakeNullScalar(args[0].type());
      ARROW_ASSIGN_OR_RAISE(args[0], CallFunction("if_else", {reached, args[0], nothing}));
      result = expr.kernel(args);
    }
    if (!Is(result.status(), ErrorCode::kInvalidArgument) || result.status().IsCapacityError())
      return result;
    return Error(ErrorCode::kInvalidExpression, "cannot evaluate the expression: {}",
                 result.status().message());
  }

  const arrow::ArrayVector& columns_;
  int64_t rows_;
};

void CollectColumns(const Bound& expr, std::set<ColumnPath>& columns) {
  if (expr.op == Op::kColumn) columns.insert(expr.column);
  for (const Bound& arg : expr.args) CollectColumns(arg, columns);
}

Bound Connect(Op op, std::vector<Bound> conditions) {
  if (conditions.empty()) return Bound::Literal(arrow::MakeScalar(op == Op::kAnd));
  if (conditions.size() == 1) return std::move(conditions.front());
  const bool can_fail = std::ranges::any_of(conditions, &Bound::can_fail);
  return {.op = op, .type = arrow::boolean(), .args = std::move(conditions), .can_fail = can_fail};
}

}  // namespace

Bound Bound::Literal(ScalarPtr value) {
  TypePtr type = value->type;
  return {.op = Op::kLiteral, .type = std::move(type), .value = std::move(value)};
}

Result<ArrayPtr> Evaluate(const Bound& expr, const arrow::ArrayVector& columns, int64_t rows) {
  return Evaluator(columns, rows).RunToArray(expr, nullptr);
}

std::set<ColumnPath> ColumnsOf(const Bound& expr) {
  std::set<ColumnPath> columns;
  CollectColumns(expr, columns);
  return columns;
}

std::vector<Bound> Conjuncts(Bound expr) {
  std::vector<Bound> conjuncts;
  if (expr.op != Op::kAnd)
    conjuncts.push_back(std::move(expr));
  else {
    for (Bound& arg : expr.args) {
      std::ranges::move(Conjuncts(std::move(arg)), std::back_inserter(conjuncts));
    }
  }
  return conjuncts;
}

Bound AllOf(std::vector<Bound> conditions) { return Connect(Op::kAnd, std::move(conditions)); }

Bound AnyOf(std::vector<Bound> conditions) { return Connect(Op::kOr, std::move(conditions)); }

}  // namespace ebro
