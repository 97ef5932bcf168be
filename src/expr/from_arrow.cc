#include <map>
#include <ranges>

#include <arrow/array.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>

#include "expr/ast.h"
#include "expr/literals.h"
#include "protocol/arrow_types.h"

namespace ebro {
namespace {

namespace compute = arrow::compute;
using Call = compute::Expression::Call;

/// Arrow's functions that take the same arguments as one of ours, and no options.
const std::map<std::string_view, std::string>& Equivalents() {
  static const std::map<std::string_view, std::string> functions = {
      {"and", "and"},
      {"and_kleene", "and"},
      {"or", "or"},
      {"or_kleene", "or"},
      {"invert", "not"},
      {"equal", "="},
      {"not_equal", "!="},
      {"less", "<"},
      {"less_equal", "<="},
      {"greater", ">"},
      {"greater_equal", ">="},
      {"is_valid", "isnotnull"},
      {"is_nan", "isnan"},
      {"add", "+"},
      {"add_checked", "+"},
      {"subtract", "-"},
      {"subtract_checked", "-"},
      {"multiply", "*"},
      {"multiply_checked", "*"},
      {"divide", "arrow /"},
      {"divide_checked", "arrow /"},
      {"negate", "negative"},
      {"negate_checked", "negative"},
      {"abs", "abs"},
      {"abs_checked", "abs"},
      {"if_else", "if"},
      {"coalesce", "coalesce"},
      {"utf8_lower", "lower"},
      {"utf8_upper", "upper"},
      {"utf8_length", "length"},
      {"year", "year"},
      {"month", "month"},
      {"day", "day"},
      {"hour", "hour"},
      {"minute", "minute"},
      {"second", "second"},
      {"quarter", "quarter"},
      {"floor", "floor"},
      {"ceil", "ceil"},
  };
  return functions;
}

template <typename Options>
const Options* OptionsOf(const Call& call) {
  const bool present =
      call.options && call.options->type_name() == std::string_view(Options::kTypeName);
  return present ? static_cast<const Options*>(call.options.get()) : nullptr;
}

Status AppendNames(const arrow::FieldRef& reference, std::vector<std::string>& parts) {
  if (const std::string* name = reference.name()) {
    parts.push_back(*name);
  } else if (const auto* nested = reference.nested_refs()) {
    for (const auto& inner : *nested) ARROW_RETURN_NOT_OK(AppendNames(inner, parts));
  } else {
    return Error(ErrorCode::kInvalidExpression, "a filter must refer to columns by name");
  }
  return Status::OK();
}

/// A null in Arrow's set asks for the null rows, which SQL's IN would never match.
Result<Expr> ConvertIsIn(Expr value, const arrow::Datum& set) {
  if (!set.is_array())
    return Error(ErrorCode::kInvalidExpression, "isin takes one array of values");
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr members,
                        TakeRows(set.make_array(), ValidRows(*set.make_array())));
  ARROW_ASSIGN_OR_RAISE(ScalarPtr list, ToSqlValue(std::make_shared<arrow::ListScalar>(members)));
  Expr in = Expr::Apply("in", value, Expr::Literal(std::move(list)));
  if (members->length() == set.length()) return in;
  return Expr::Apply("or", std::move(in), Expr::Apply("isnull", std::move(value)));
}

Result<Expr> ConvertCall(const Call& call, std::vector<Expr> args) {
  static const std::map<std::string_view, std::string> matchers = {
      {"starts_with", "startswith"},
      {"ends_with", "endswith"},
      {"match_substring", "contains"},
      {"match_like", "like"},
      {"match_substring_regex", "rlike"}};
  const std::string& name = call.function_name;
  if (const auto same = Equivalents().find(name); same != Equivalents().end()) {
    return Expr::Call(same->second, std::move(args));
  }
  if (args.size() == 1) {
    if (name == "is_null") {
      const auto* options = OptionsOf<compute::NullOptions>(call);
      return Expr::Call(options != nullptr && options->nan_is_null ? "is null or nan" : "isnull",
                        std::move(args));
    }
    if (const auto* options = OptionsOf<compute::SetLookupOptions>(call);
        options && name == "is_in") {
      return ConvertIsIn(std::move(args[0]), options->value_set);
    }
    if (const auto* options = OptionsOf<compute::CastOptions>(call)) {
      ARROW_ASSIGN_OR_RAISE(TypePtr type, ToDeltaType(options->to_type.GetSharedPtr(), "a cast"));
      return Expr::Call("cast", std::move(args), std::move(type));
    }
    const auto* options = OptionsOf<compute::MatchSubstringOptions>(call);
    if (options != nullptr && !options->ignore_case && matchers.contains(name)) {
      args.push_back(Expr::Literal(arrow::MakeScalar(options->pattern)));
      return Expr::Call(matchers.at(name), std::move(args));
    }
  }
  return Error(ErrorCode::kInvalidExpression,
               "this use of Arrow's function '{}' is not supported in a filter; write it in SQL",
               name);
}

Result<Expr> Convert(const compute::Expression& expression, int depth) {
  if (depth > kMostExpressionDepth) {
    return Error(ErrorCode::kInvalidExpression, "the expression nests more than {} deep",
                 kMostExpressionDepth);
  }
  if (const arrow::FieldRef* reference = expression.field_ref()) {
    std::vector<std::string> parts;
    ARROW_RETURN_NOT_OK(AppendNames(*reference, parts));
    return Expr::Name(std::move(parts));
  }
  if (const arrow::Datum* literal = expression.literal(); literal && literal->is_scalar()) {
    ARROW_ASSIGN_OR_RAISE(ScalarPtr value, ToSqlValue(literal->scalar()));
    return Expr::Literal(std::move(value));
  }
  const Call* call = expression.call();
  if (call == nullptr) return Error(ErrorCode::kInvalidExpression, "the expression is not valid");

  // `a | b | c` leans to the left, and may be thousands long.
  const bool chains = call->function_name.ends_with("_kleene");
  std::vector<Expr> args;
  std::vector<const compute::Expression*> pending = {&expression};
  while (!pending.empty()) {
    const compute::Expression* next = pending.back();
    pending.pop_back();
    const Call* inner = next->call();
    if (inner == call ||
        (chains && inner != nullptr && inner->function_name == call->function_name)) {
      for (const auto& arg : std::views::reverse(inner->arguments)) pending.push_back(&arg);
    } else {
      ARROW_ASSIGN_OR_RAISE(Expr arg, Convert(*next, depth + 1));
      args.push_back(std::move(arg));
    }
  }
  return ConvertCall(*call, std::move(args));
}

/// Arrow reads an expression's values without checking them, and its calls by recursion.
Status CheckSerialized(const BufferPtr& bytes) {
  constexpr int kDeepest = 10'000;  // A chain of ORs is as deep as it is long.
  arrow::io::BufferReader file(bytes);
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(&file));
  if (reader->num_record_batches() != 1 || !reader->schema()->metadata())
    return Status::Invalid("it is damaged");
  ARROW_ASSIGN_OR_RAISE(const BatchPtr values, reader->ReadRecordBatch(0));
  ARROW_RETURN_NOT_OK(values->ValidateFull());
  int depth = 0;
  for (const std::string& key : reader->schema()->metadata()->keys()) {
    if (key == "end") --depth;
    if (key == "call" && ++depth > kDeepest)
      return Status::Invalid("it nests more than ", kDeepest, " deep");
  }
  return Status::OK();
}

}  // namespace

Result<Filter> DeserializeFilter(std::string bytes) {
  ARROW_RETURN_NOT_OK(EnsureComputeFunctions());
  const BufferPtr buffer = arrow::Buffer::FromString(std::move(bytes));
  const auto expression =
      CatchAs(ErrorCode::kInvalidExpression, [&]() -> Result<compute::Expression> {
        ARROW_RETURN_NOT_OK(CheckSerialized(buffer));
        return compute::Deserialize(buffer);
      });
  if (expression.ok()) return Filter(*expression);
  return Error(ErrorCode::kInvalidExpression,
               "cannot read the Arrow expression ({}); write it in SQL",
               expression.status().message());
}

Result<Expr> FromArrow(const compute::Expression& expression) { return Convert(expression, 1); }

}  // namespace ebro
