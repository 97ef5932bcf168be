#include <cmath>

#include <arrow/compute/exec.h>
#include <arrow/scalar.h>

#include "base/value_text.h"
#include "expr/functions.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Decimal128;
using arrow::Decimal256;
using arrow::Type;

Status DivisionByZero() { return Error(ErrorCode::kInvalidExpression, "division by zero"); }
Status Overflow() { return Error(ErrorCode::kInvalidExpression, "arithmetic overflow"); }

/// Makes numbers of strings and nulls, and yields the type in which all arguments meet.
Result<TypePtr> NumberType(Args& args) {
  TypePtr type = arrow::null();
  for (const Bound& arg : args) {
    ARROW_ASSIGN_OR_RAISE(type, CommonType(type, arg.type));
  }
  if (type->id() == Type::NA || type->id() == Type::STRING) type = arrow::float64();
  if (!IsNumber(*type))
    return Error(ErrorCode::kInvalidExpression, "expected a number, not {}", TypeName(*type));
  for (Bound& arg : args) {
    if (is_decimal(type->id()) && IsNumber(*arg.type)) continue;  // Each keeps its own scale.
    ARROW_ASSIGN_OR_RAISE(arg, CastTo(std::move(arg), type));
  }
  return type;
}

/// An integer literal gets only the digits that it needs, which leaves more for the result.
Result<Bound> ToDecimal(Bound value) {
  int precision = AsDecimal(value.type).precision();
  if (value.is_literal() && is_integer(value.type->id()) && value.value.scalar()->is_valid) {
    precision = static_cast<int>(
        std::ranges::count_if(value.value.scalar()->ToString(), [](char it) { return it != '-'; }));
  }
  const TypePtr type = arrow::decimal128(precision, AsDecimal(value.type).scale());
  return CastTo(std::move(value), type);
}

/// Rounds half up from `scale` to the scale of `type`.
Result<Decimal128> Fit(const Decimal256& value, int scale, const arrow::DecimalType& type) {
  const Decimal256 rounded = value.ReduceScaleBy(scale - type.scale(), /*round=*/true);
  if (!rounded.FitsInPrecision(type.precision())) return Overflow();
  const auto words = rounded.little_endian_array();
  return Decimal128(static_cast<int64_t>(words[1]), words[0]);
}

Result<Bound> BindDecimalArithmetic(char op, Args args) {
  for (Bound& arg : args) {
    ARROW_ASSIGN_OR_RAISE(arg, ToDecimal(std::move(arg)));
  }
  const int p1 = AsDecimal(args[0].type).precision();
  const int s1 = AsDecimal(args[0].type).scale();
  const int p2 = AsDecimal(args[1].type).precision();
  const int s2 = AsDecimal(args[1].type).scale();
  const int aligned = std::max(s1, s2);
  const int quotient_scale = std::max(6, s1 + p2 + 1);
  TypePtr type = BoundedDecimal(std::max(p1 - s1, p2 - s2) + aligned + 1, aligned);
  if (op == '*') type = BoundedDecimal(p1 + p2 + 1, s1 + s2);
  if (op == '/') type = BoundedDecimal(p1 - s1 + s2 + quotient_scale, quotient_scale);
  if (op == '%') type = BoundedDecimal(std::max(1, std::min(p1 - s1, p2 - s2) + aligned), aligned);

  const auto compute = [=](Decimal128 left, Decimal128 right) -> Result<Decimal128> {
    const arrow::DecimalType& result = AsDecimal(type);
    if (op == '*') return Fit(Decimal256(left) * Decimal256(right), s1 + s2, result);
    if ((op == '/' || op == '%') && right == 0) return DivisionByZero();
    if (op == '/') {
      const int shift = result.scale() + 1 + s2 - s1;  // One digit more, to round by.
      if (shift < 0) return Fit(Decimal256(left) / Decimal256(right), s1 - s2, result);
      if (shift >= 76 || !Decimal256(left).FitsInPrecision(76 - shift)) return Overflow();
      return Fit(Decimal256(left).IncreaseScaleBy(shift) / Decimal256(right), result.scale() + 1,
                 result);
    }
    const Decimal256 a = Decimal256(left).IncreaseScaleBy(aligned - s1);
    const Decimal256 b = Decimal256(right).IncreaseScaleBy(aligned - s2);
    if (op == '%') return Fit(a + -(a / b * b), aligned, result);
    return Fit(op == '+' ? a + b : a + -b, aligned, result);
  };
  return MakeCall(type, std::move(args), RowKernel(type, compute), Failure::kPossible);
}

/// Computes in `wide`, where one kernel serves every width, and casts the result to `type`.
Result<Bound> Widened(const TypePtr& wide, Args args, Kernel kernel, const TypePtr& type) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {wide}));
  ARROW_ASSIGN_OR_RAISE(Bound result,
                        MakeCall(wide, std::move(args), std::move(kernel), Failure::kPossible));
  return CastTo(std::move(result), type);
}

Result<Bound> BindRemainder(Args args, const TypePtr& type) {
  if (is_integer(type->id())) {
    const auto remainder = [](int64_t a, int64_t b) -> Result<int64_t> {
      if (b == 0) return DivisionByZero();
      return b == -1 ? 0 : a % b;
    };
    return Widened(arrow::int64(), std::move(args), RowKernel(arrow::int64(), remainder), type);
  }
  const auto remainder = [](double a, double b) -> Result<double> {
    if (b == 0) return DivisionByZero();
    return std::fmod(a, b);
  };
  return Widened(arrow::float64(), std::move(args), RowKernel(arrow::float64(), remainder), type);
}

bool InvolvesTime(const Args& args) {
  return std::ranges::any_of(args, [](const Bound& arg) {
    return is_temporal(arg.type->id()) || is_interval(arg.type->id());
  });
}

Result<Bound> BindOperator(char op, Args args) {
  if ((op == '+' || op == '-') && InvolvesTime(args))
    return BindCall(op == '+' ? "time +" : "time -", std::move(args));
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, NumberType(args));
  if (is_decimal(type->id())) return BindDecimalArithmetic(op, std::move(args));
  if (op == '%') return BindRemainder(std::move(args), type);
  if (op == '/')
    return Widened(arrow::float64(), std::move(args), ArrowKernel("divide_checked"),
                   arrow::float64());
  static const std::map<char, std::string> functions = {
      {'+', "add_checked"}, {'-', "subtract_checked"}, {'*', "multiply_checked"}};
  return MakeCall(type, std::move(args), ArrowKernel(functions.at(op)),
                  is_integer(type->id()) ? Failure::kPossible : Failure::kNever);
}

Result<Bound> BindDiv(Args args) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, NumberType(args));
  if (is_integer(type->id()))
    return Widened(arrow::int64(), std::move(args), ArrowKernel("divide_checked"), arrow::int64());
  ARROW_ASSIGN_OR_RAISE(Bound remainder, BindOperator('%', args));
  ARROW_ASSIGN_OR_RAISE(args[0],
                        BindOperator('-', ArgsOf(std::move(args[0]), std::move(remainder))));
  ARROW_ASSIGN_OR_RAISE(Bound quotient, BindOperator('/', std::move(args)));
  return CastTo(std::move(quotient), arrow::int64());
}

Result<Bound> BindPmod(Args args) {
  ARROW_ASSIGN_OR_RAISE(Bound remainder, BindOperator('%', args));
  ARROW_ASSIGN_OR_RAISE(Bound negative,
                        BindCall("<", ArgsOf(remainder, Bound::Literal(arrow::MakeScalar(0)))));
  ARROW_ASSIGN_OR_RAISE(args[0], BindOperator('+', ArgsOf(remainder, args[1])));
  ARROW_ASSIGN_OR_RAISE(Bound shifted, BindOperator('%', std::move(args)));
  return BindCall("if", ArgsOf(std::move(negative), std::move(shifted), std::move(remainder)));
}

/// A function that Arrow has for every number type, with a result of the same type.
Function SameType(size_t arity, const std::string& function) {
  return {arity, arity, [function](Args args) -> Result<Bound> {
            ARROW_ASSIGN_OR_RAISE(TypePtr type, NumberType(args));
            if (function.starts_with("bit_") && !is_integer(type->id())) {
              return Error(ErrorCode::kInvalidExpression, "expected an integer, not {}",
                           TypeName(*type));
            }
            return MakeCall(std::move(type), std::move(args), ArrowKernel(function),
                            Failure::kPossible);
          }};
}

/// FLOOR for a `direction` of -1, CEIL for 1.
Result<Bound> BindWhole(int direction, Args args) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, NumberType(args));
  if (is_integer(type->id())) return CastTo(std::move(args[0]), arrow::int64());
  if (is_floating(type->id())) {
    return Widened(arrow::float64(), std::move(args), ArrowKernel(direction < 0 ? "floor" : "ceil"),
                   arrow::int64());
  }
  const int scale = AsDecimal(type).scale();
  const TypePtr whole = BoundedDecimal(AsDecimal(type).precision() - scale + 1, 0);
  return MakeCall(whole, std::move(args), RowKernel(whole, [=](Decimal128 value) {
                    const Decimal128 cut = value.ReduceScaleBy(scale, /*round=*/false);
                    const bool moves =
                        cut.IncreaseScaleBy(scale) != value && value.Sign() == direction;
                    return Decimal128(cut + (moves ? direction : 0));
                  }));
}

/// Rounds the shortest decimal that stands for the double, so 2.675 goes up, as in Spark.
double RoundDouble(double value, int digits) {
  const int scale = std::clamp(digits, -38, 38);
  const auto rounded = ParseDecimal(FormatFloat(value), arrow::Decimal128Type(38, scale));
  return rounded ? std::strtod(fmt::format("{}e{}", rounded->ToIntegerString(), -scale).c_str(),
                               nullptr)
                 : value;
}

Result<Bound> BindRound(Args args) {
  int digits = 0;
  if (args.size() == 2) {
    ARROW_ASSIGN_OR_RAISE(const Bound given, Coerce(args[1], arrow::int32()));
    if (!given.is_literal())
      return Error(ErrorCode::kInvalidExpression, "expected a constant number of digits");
    digits = std::clamp(given.value.scalar_as<arrow::Int32Scalar>().value, -38, 38);
    args.pop_back();
  }
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, NumberType(args));
  if (is_floating(type->id())) {
    const auto round = [digits](double value) { return RoundDouble(value, digits); };
    return Widened(arrow::float64(), std::move(args), RowKernel(arrow::float64(), round), type);
  }
  const int scale = AsDecimal(type).scale();
  if (digits >= scale) return std::move(args[0]);
  const int kept = std::max(digits, 0);
  const TypePtr result =
      arrow::decimal128(std::min(38, AsDecimal(type).precision() - scale + 1 + kept), kept);
  const auto round = [=](Decimal128 value) {
    const Decimal256 cut = Decimal256(value).ReduceScaleBy(scale - digits, /*round=*/true);
    return Fit(cut.IncreaseScaleBy(kept - digits), kept, AsDecimal(result));
  };
  ARROW_ASSIGN_OR_RAISE(args[0], ToDecimal(std::move(args[0])));
  ARROW_ASSIGN_OR_RAISE(Bound rounded, MakeCall(result, std::move(args), RowKernel(result, round),
                                                Failure::kPossible));
  return CastTo(std::move(rounded), is_integer(type->id()) ? type : result);
}

}  // namespace

void AddArithmetic(FunctionTable& table) {
  for (const std::string_view names : {"+", "-", "*", "/", "%,mod"}) {
    table.Add(names, {2, 2, std::bind_front(BindOperator, names.front())});
  }
  table.Add("arrow /",
            {2, 2, [](Args args) {
               const bool whole = is_integer(args[0].type->id()) && is_integer(args[1].type->id());
               return whole ? BindDiv(std::move(args)) : BindOperator('/', std::move(args));
             }});
  table.Add("div", {2, 2, BindDiv});
  table.Add("pmod", {2, 2, BindPmod});
  table.Add("negative", SameType(1, "negate_checked"));
  table.Add("abs", SameType(1, "abs_checked"));
  table.Add("&", SameType(2, "bit_wise_and"));
  table.Add("|", SameType(2, "bit_wise_or"));
  table.Add("^", SameType(2, "bit_wise_xor"));
  table.Add("~", SameType(1, "bit_wise_not"));
  table.Add("floor", {1, 1, std::bind_front(BindWhole, -1)});
  table.Add("ceil,ceiling", {1, 1, std::bind_front(BindWhole, 1)});
  table.Add("round", {1, 2, BindRound});

  const TypePtr& real = arrow::float64();
  table.Add("sqrt", {real}, real, ArrowKernel("sqrt"));
  table.Add("exp", {real}, real, ArrowKernel("exp"));
  table.Add("sign,signum", {real}, real, ArrowKernel("sign"));
  table.Add("pow,power", {real, real}, real, ArrowKernel("power"));
  const auto add_logarithm = [&](std::string_view names, double (*logarithm)(double)) {
    table.AddByRow(names, {real}, real,
                   [=](double x) { return x <= 0 ? std::nullopt : std::optional(logarithm(x)); });
  };
  add_logarithm("ln,log", [](double x) { return std::log(x); });
  add_logarithm("log2", [](double x) { return std::log2(x); });
  add_logarithm("log10", [](double x) { return std::log10(x); });
  table.Add("isnan", {real}, arrow::boolean(),
            [](const std::vector<arrow::Datum>& args) -> Result<arrow::Datum> {
              ARROW_ASSIGN_OR_RAISE(const arrow::Datum is_nan,
                                    arrow::compute::CallFunction("is_nan", args));
              return arrow::compute::CallFunction("coalesce", {is_nan, arrow::Datum(false)});
            });
}

}  // namespace ebro
