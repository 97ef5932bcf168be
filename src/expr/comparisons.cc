#include <cmath>

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/expression.h>
#include <arrow/scalar.h>

#include "base/lazy.h"
#include "expr/functions.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

namespace compute = arrow::compute;
using arrow::Datum;
using arrow::Type;
using compute::CallFunction;
using Op = Bound::Op;

/// Spark's NaN equals itself and is above all else; Arrow's compares false with everything.
Result<Datum> CompareFloats(Op op, const Datum& ieee, const std::vector<Datum>& args) {
  ARROW_ASSIGN_OR_RAISE(Datum because_of_nan, CallFunction("is_nan", {args[1]}));
  if (because_of_nan == Datum(false)) return ieee;
  if (op != Op::kLessOrEqual) {
    ARROW_ASSIGN_OR_RAISE(const Datum left_is_nan, CallFunction("is_nan", {args[0]}));
    ARROW_ASSIGN_OR_RAISE(because_of_nan, CallFunction(op == Op::kLess ? "and_not" : "and",
                                                       {because_of_nan, left_is_nan}));
  }
  return CallFunction("or", {ieee, because_of_nan});
}

Result<Datum> Compare(Op op, std::vector<Datum> args) {
  if (op == Op::kNullSafeEqual) {
    ARROW_ASSIGN_OR_RAISE(const Datum equal, Compare(Op::kEqual, args));
    for (Datum& arg : args) {
      ARROW_ASSIGN_OR_RAISE(arg, CallFunction("is_null", {arg}));
    }
    ARROW_ASSIGN_OR_RAISE(Datum both_null, CallFunction("and", args));
    return CallFunction("coalesce", {equal, std::move(both_null)});
  }
  static const std::map<Op, std::string> functions = {
      {Op::kEqual, "equal"}, {Op::kLess, "less"}, {Op::kLessOrEqual, "less_equal"}};
  ARROW_ASSIGN_OR_RAISE(const Datum result, CallFunction(functions.at(op), args));
  return is_floating(args[0].type()->id()) ? CompareFloats(op, result, args) : result;
}

/// Gives an exact number the column's own type if it fits, which saves casting every row.
void NarrowLiteral(Bound& literal, const TypePtr& type) {
  const auto exact = [](const TypePtr& it) { return is_integer(it->id()) || is_decimal(it->id()); };
  if (!literal.is_literal() || !exact(literal.type) || !exact(type) || literal.type->Equals(type))
    return;
  const auto narrowed = compute::Cast(literal.value, type);
  if (narrowed.ok()) literal = Bound::Literal(narrowed->scalar());
}

/// Casts all to the type in which they compare.
Status MakeComparable(Args& args) {
  TypePtr type = arrow::null();
  for (Bound& arg : args) {
    if (const Bound& other = &arg == args.data() ? args.back() : args.front();
        !other.is_literal()) {
      NarrowLiteral(arg, other.type);
    }
    ARROW_ASSIGN_OR_RAISE(type, CommonType(type, arg.type));
  }
  if (is_nested(type->id()) || is_interval(type->id())) {
    return Error(ErrorCode::kInvalidExpression, "values of {} cannot be compared", TypeName(*type));
  }
  if (type->id() == Type::NA) type = arrow::boolean();
  for (Bound& arg : args) {
    ARROW_ASSIGN_OR_RAISE(arg, CastTo(std::move(arg), type));
  }
  return Status::OK();
}

Result<Bound> BindComparison(Op op, Args args) {
  ARROW_RETURN_NOT_OK(MakeComparable(args));
  return MakeCall(
      arrow::boolean(), std::move(args),
      [op](const std::vector<Datum>& values) { return Compare(op, values); }, Failure::kNever, op);
}

/// `args` are the value, then literals of its type.
Result<Bound> BindLookup(Args args) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(args[0].type));
  for (const Bound& member : std::span(args).subspan(1)) {
    ARROW_RETURN_NOT_OK(builder->AppendScalar(*member.value.scalar()));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr members, builder->Finish());
  return BindMembership(std::move(args[0]), members);
}

Result<Bound> BindIn(Args given) {
  Args args = ArgsOf(std::move(given[0]));
  for (Bound& member : std::span(given).subspan(1)) {
    if (!member.is_literal() || member.type->id() != Type::LIST ||
        !member.value.scalar()->is_valid) {
      args.push_back(std::move(member));
      continue;
    }
    const arrow::Array& list = *member.value.scalar_as<arrow::ListScalar>().value;
    for (int64_t i = 0; i < list.length(); ++i) {
      ARROW_ASSIGN_OR_RAISE(ScalarPtr element, list.GetScalar(i));
      args.push_back(Bound::Literal(std::move(element)));
    }
  }
  if (args.size() == 1) return Bound::Literal(arrow::MakeScalar(false));
  ARROW_RETURN_NOT_OK(MakeComparable(args));
  if (std::all_of(args.begin() + 1, args.end(), std::mem_fn(&Bound::is_literal)))
    return BindLookup(std::move(args));
  Args equalities;
  for (Bound& member : std::span(args).subspan(1)) {
    ARROW_ASSIGN_OR_RAISE(Bound equal,
                          BindComparison(Op::kEqual, ArgsOf(args[0], std::move(member))));
    equalities.push_back(std::move(equal));
  }
  return BindCall("or", std::move(equalities));
}

Result<Bound> BindBetween(Args args) {
  ARROW_ASSIGN_OR_RAISE(Bound above,
                        BindComparison(Op::kLessOrEqual, ArgsOf(std::move(args[1]), args[0])));
  ARROW_ASSIGN_OR_RAISE(Bound below, BindComparison(Op::kLessOrEqual, ArgsOf(std::move(args[0]),
                                                                             std::move(args[2]))));
  return BindCall("and", ArgsOf(std::move(above), std::move(below)));
}

/// GREATEST and LEAST, which skip nulls.
Function Extreme(bool greatest) {
  const auto kernel = [greatest](const std::vector<Datum>& values) -> Result<Datum> {
    Datum best = values[0];
    for (const Datum& value : std::span(values).subspan(1)) {
      ARROW_ASSIGN_OR_RAISE(const Datum less, Compare(Op::kLess, {best, value}));
      ARROW_ASSIGN_OR_RAISE(
          const Datum better,
          CallFunction("if_else", {less, greatest ? value : best, greatest ? best : value}));
      ARROW_ASSIGN_OR_RAISE(best, CallFunction("coalesce", {better, best, value}));
    }
    return best;
  };
  return {2, Function::kMany, [kernel](Args args) -> Result<Bound> {
            ARROW_ASSIGN_OR_RAISE(TypePtr type, Unify(args));
            return MakeCall(std::move(type), std::move(args), kernel);
          }};
}

}  // namespace

Result<Datum> Canonical(const Datum& values) {
  if (!is_floating(values.type()->id())) return values;
  ARROW_ASSIGN_OR_RAISE(const Datum wide, compute::Cast(values, arrow::float64()));
  return RowKernel(arrow::float64(),
                   [](double value) { return std::isnan(value) ? NAN : value + 0.0; })({wide});
}

Result<Bound> BindMembership(Bound value, const ArrayPtr& members) {
  ARROW_ASSIGN_OR_RAISE(const Datum canonical, Canonical(members));
  const compute::SetLookupOptions options(canonical, compute::SetLookupOptions::INCONCLUSIVE);
  // A bound expression keeps its hash table, which `IsIn` would fill again for every batch.
  const auto lookup = std::make_shared<Lazy<compute::Expression>>();
  const auto kernel = [options, lookup](const std::vector<Datum>& values) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const Datum probes, Canonical(values[0]));
    ARROW_ASSIGN_OR_RAISE(const compute::Expression* is_in, lookup->Get([&] {
      return compute::call("is_in", {compute::field_ref(0)}, options)
          .Bind(arrow::Schema({arrow::field("", probes.type())}));
    }));
    return compute::ExecuteScalarExpression(*is_in, {{probes}, probes.length()});
  };
  ARROW_ASSIGN_OR_RAISE(Bound in, MakeCall(arrow::boolean(), ArgsOf(std::move(value)), kernel,
                                           Failure::kNever, Op::kIn));
  if (in.is_literal()) return in;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr order, compute::SortIndices(*members));
  ARROW_ASSIGN_OR_RAISE(in.value, compute::Take(*members, *order));
  return in;
}

void AddComparisons(FunctionTable& table) {
  const auto add = [&](std::string_view names, Op op, bool swapped) {
    table.Add(names, {2, 2, [=](Args args) {
                        if (swapped) std::swap(args[0], args[1]);
                        return BindComparison(op, std::move(args));
                      }});
  };
  add("=", Op::kEqual, false);
  add("<=>,equal_null", Op::kNullSafeEqual, false);
  add("<", Op::kLess, false);
  add("<=", Op::kLessOrEqual, false);
  add(">", Op::kLess, true);
  add(">=", Op::kLessOrEqual, true);
  table.Add("!=", {2, 2, [](Args args) -> Result<Bound> {
                     ARROW_ASSIGN_OR_RAISE(Bound equal,
                                           BindComparison(Op::kEqual, std::move(args)));
                     return BindCall("not", ArgsOf(std::move(equal)));
                   }});
  table.Add("in", {2, Function::kMany, BindIn});
  table.Add("between", {3, 3, BindBetween});
  table.Add("greatest", Extreme(true));
  table.Add("least", Extreme(false));
}

}  // namespace ebro
