#include <arrow/compute/api_scalar.h>
#include <arrow/scalar.h>

#include "expr/functions.h"
#include "expr/long_or.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using Op = Bound::Op;

Result<Bound> ToCondition(Bound value) {
  if (value.type->id() == arrow::Type::STRING && !value.is_literal()) {
    return Error(ErrorCode::kInvalidExpression, "expected boolean, not string");
  }
  return Coerce(std::move(value), arrow::boolean());
}

/// Turns an OR of many `column = literal` into one IN for each column, which costs one pass and not
/// many. The same for an AND of their negations.
Result<Args> MergeEqualities(Op op, Args operands) {
  constexpr size_t kWorthMerging = 8;
  if (operands.size() < kWorthMerging) return operands;
  Args merged;
  std::map<ColumnPath, Args> lookups;
  for (Bound& operand : operands) {
    const bool is_negated = operand.op == Op::kNot;
    Bound& test = is_negated ? operand.args[0] : operand;
    if (is_negated != (op == Op::kAnd) || test.op != Op::kEqual || test.args[0].op != Op::kColumn ||
        !test.args[1].is_literal()) {
      merged.push_back(std::move(operand));
      continue;
    }
    Args& lookup = lookups[test.args[0].column];
    if (lookup.empty()) lookup.push_back(std::move(test.args[0]));
    lookup.push_back(std::move(test.args[1]));
  }
  for (auto& [column, lookup] : lookups) {
    ARROW_ASSIGN_OR_RAISE(Bound in, BindCall("in", std::move(lookup)));
    if (op == Op::kAnd) ARROW_RETURN_NOT_OK(BindCall("not", ArgsOf(std::move(in))).Value(&in));
    merged.insert(merged.begin(), std::move(in));
  }
  return merged;
}

Result<Bound> BindConnective(Op op, Args args) {
  for (Bound& arg : args) {
    ARROW_ASSIGN_OR_RAISE(arg, ToCondition(std::move(arg)));
  }
  ARROW_ASSIGN_OR_RAISE(args, MergeEqualities(op, std::move(args)));
  if (op == Op::kOr) {
    ARROW_ASSIGN_OR_RAISE(args, JoinRangedAlternatives(std::move(args)));
  }
  return MakeCall(arrow::boolean(), std::move(args), nullptr, Failure::kNever, op);
}

Result<Bound> BindNot(Args args) {
  ARROW_ASSIGN_OR_RAISE(args[0], ToCondition(std::move(args[0])));
  return MakeCall(arrow::boolean(), std::move(args), ArrowKernel("invert"), Failure::kNever,
                  Op::kNot);
}

Result<Bound> BindIsNull(Args args) {
  return MakeCall(arrow::boolean(), std::move(args), ArrowKernel("is_null"), Failure::kNever,
                  Op::kIsNull);
}

Result<Bound> BindCase(Args args) {
  Args values;
  for (size_t i = 1; i < args.size(); i += 2) values.push_back(std::move(args[i]));
  values.push_back(std::move(args.back()));
  ARROW_ASSIGN_OR_RAISE(TypePtr type, Unify(values));
  for (size_t i = 0; i + 1 < args.size(); i += 2) {
    ARROW_ASSIGN_OR_RAISE(args[i], ToCondition(std::move(args[i])));
    args[i + 1] = std::move(values[i / 2]);
  }
  args.back() = std::move(values.back());
  return MakeCall(std::move(type), std::move(args), nullptr, Failure::kNever, Op::kCase);
}

Result<Bound> BindCaseOf(Args args) {
  const Bound subject = std::move(args.front());
  args.erase(args.begin());
  for (size_t i = 0; i + 1 < args.size(); i += 2) {
    ARROW_ASSIGN_OR_RAISE(args[i], BindCall("=", ArgsOf(subject, std::move(args[i]))));
  }
  return BindCase(std::move(args));
}

Result<Bound> BindCoalesce(Args args) {
  ARROW_ASSIGN_OR_RAISE(TypePtr type, Unify(args));
  return MakeCall(std::move(type), std::move(args), nullptr, Failure::kNever, Op::kCoalesce);
}

Result<Bound> BindNullIf(Args args) {
  ARROW_ASSIGN_OR_RAISE(Bound equal, BindCall("=", args));
  return BindCase(
      ArgsOf(std::move(equal), Bound::Literal(arrow::MakeNullScalar(args[0].type)), args[0]));
}

}  // namespace

void AddLogic(FunctionTable& table) {
  table.Add("and", {1, Function::kMany, std::bind_front(BindConnective, Op::kAnd)});
  table.Add("or", {1, Function::kMany, std::bind_front(BindConnective, Op::kOr)});
  table.Add("not", {1, 1, BindNot});
  table.Add("isnull", {1, 1, BindIsNull});
  table.Add("isnotnull", {1, 1, [](Args args) -> Result<Bound> {
                            ARROW_ASSIGN_OR_RAISE(Bound is_null, BindIsNull(std::move(args)));
                            return BindNot(ArgsOf(std::move(is_null)));
                          }});
  table.Add("is null or nan",
            {1, 1, [](Args args) {
               return MakeCall(
                   arrow::boolean(), std::move(args),
                   ArrowKernel("is_null", std::make_shared<arrow::compute::NullOptions>(true)));
             }});
  table.Add("case when", {3, Function::kMany, BindCase});
  table.Add("case of", {4, Function::kMany, BindCaseOf});
  table.Add("if", {3, 3, BindCase});
  table.Add("coalesce", {1, Function::kMany, BindCoalesce});
  table.Add("nvl,ifnull", {2, 2, BindCoalesce});
  table.Add("nullif", {2, 2, BindNullIf});
}

}  // namespace ebro
