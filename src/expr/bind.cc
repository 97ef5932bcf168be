#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "base/suggest.h"
#include "base/value_text.h"
#include "expr/functions.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

const FunctionTable& Functions() {
  static const FunctionTable table = [] {
    FunctionTable all;
    for (const auto add : {AddComparisons, AddLogic, AddArithmetic, AddStringFunctions,
                           AddDateFunctions, AddCollectionFunctions}) {
      add(all);
    }
    return all;
  }();
  return table;
}

class Binder {
 public:
  Binder(std::span<const Relation> relations, int64_t now_micros)
      : relations_(relations), now_micros_(now_micros) {}

  Result<Bound> Run(const Expr& expr, bool needs_value = true) const {
    if (expr.kind == Expr::Kind::kLiteral) return Bound::Literal(expr.value);
    if (expr.kind == Expr::Kind::kName) return Column(expr.parts, needs_value);
    if (expr.args.empty()) {
      Bound now =
          Bound::Literal(std::make_shared<arrow::TimestampScalar>(now_micros_, TimestampType()));
      if (expr.function == "current_timestamp" || expr.function == "now") return now;
      if (expr.function == "current_date") return CastTo(now, arrow::date32());
    }
    Args args;
    args.reserve(expr.args.size());
    for (const Expr& arg : expr.args) {
      ARROW_ASSIGN_OR_RAISE(Bound bound,
                            Run(arg, expr.function != "isnull" && expr.function != "isnotnull"));
      args.push_back(std::move(bound));
    }
    ARROW_RETURN_NOT_OK(CheckDoubleQuotes(expr, args));
    if (!expr.type) return BindCall(expr.function, std::move(args));
    return CastTo(std::move(args[0]), expr.type,
                  expr.function == "cast" ? OnBadValue::kFail : OnBadValue::kNull);
  }

 private:
  /// The relation that a name is in. Takes its alias off the name.
  Result<const Relation*> RelationOf(std::span<const std::string>& parts) const {
    for (const Relation& relation : relations_) {
      if (parts.size() == 1 || relation.alias.empty() ||
          FoldCase(parts[0]) != FoldCase(relation.alias))
        continue;
      // A struct may be called what its relation is.
      if (!Has(relation, parts[1]) &&
          std::ranges::any_of(relations_, [&](const Relation& it) { return Has(it, parts[0]); }))
        break;
      parts = parts.subspan(1);
      return &relation;
    }
    std::vector<const Relation*> having;
    for (const Relation& relation : relations_) {
      if (Has(relation, parts[0])) having.push_back(&relation);
    }
    std::ranges::stable_partition(having, [](const Relation* it) { return it->unseen.empty(); });
    if (having.size() > 1 && having[1]->unseen.empty()) {
      return Error(ErrorCode::kInvalidExpression, "'{0}' is ambiguous; write {1}.{0} or {2}.{0}",
                   parts[0], having[0]->alias, having[1]->alias);
    }
    if (!having.empty()) return having[0];
    if (parts.size() > 1 && relations_.size() > 1) {
      return Error(ErrorCode::kInvalidExpression, "'{}' is not a column, nor the alias {} or {}",
                   parts[0], relations_[0].alias, relations_[1].alias);
    }
    return relations_[0].unseen.empty() ? &relations_.front() : &relations_.back();
  }

  static bool Has(const Relation& relation, std::string_view name) {
    return relation.schema->GetFieldIndex(name) >= 0 || FindField(relation.schema->fields(), name);
  }

  Result<Bound> Column(std::span<const std::string> parts, bool needs_value) const {
    ARROW_ASSIGN_OR_RAISE(const Relation* relation, RelationOf(parts));
    if (!relation->unseen.empty()) {
      return Error(ErrorCode::kInvalidExpression, "{}.{} cannot be used, as {}", relation->alias,
                   parts[0], relation->unseen);
    }
    ARROW_ASSIGN_OR_RAISE(
        const int index, RequireColumn(*relation->schema, parts[0], ErrorCode::kInvalidExpression));
    if (needs_value && AnyField({relation->schema->field(index)}, [](const arrow::Field& it) {
          return !MetadataOf(it, "__COLLATIONS").is_null();
        })) {
      return Error(ErrorCode::kUnsupportedFeature,
                   "'{}' has a collation, and Ebro compares text only by its bytes; read the "
                   "column and filter it afterwards",
                   parts[0]);
    }
    Bound column = Bound::Column(relation->first + index, relation->schema->field(index)->type());
    for (const std::string& field : parts.subspan(1)) {
      ARROW_ASSIGN_OR_RAISE(
          column,
          BindCall("[]", ArgsOf(std::move(column), Bound::Literal(arrow::MakeScalar(field)))));
    }
    return column;
  }

  /// `"name" = 'x'` compares two strings in Spark SQL, which nobody who writes it means.
  Status CheckDoubleQuotes(const Expr& call, const Args& args) const {
    if (!std::ranges::all_of(args, &Bound::is_literal)) return Status::OK();
    for (const Expr& arg : call.args) {
      if (arg.kind == Expr::Kind::kLiteral && !arg.parts.empty() &&
          std::ranges::any_of(relations_,
                              [&](const Relation& it) { return Has(it, arg.parts[0]); })) {
        return Error(
            ErrorCode::kInvalidExpression,
            "\"{0}\" is a string in Spark SQL; write `{0}` for the column, or '{0}' for the text",
            arg.parts[0]);
      }
    }
    return Status::OK();
  }

  std::span<const Relation> relations_;
  int64_t now_micros_;
};

}  // namespace

void FunctionTable::Add(std::string_view names, const Function& function) {
  for (const std::string_view name : absl::StrSplit(names, ',')) functions_.emplace(name, function);
}

void FunctionTable::Add(std::string_view names, const arrow::DataTypeVector& parameters,
                        const TypePtr& result, const Kernel& kernel, Failure failure) {
  Add(names, {parameters.size(), parameters.size(), [=](Args args) -> Result<Bound> {
                ARROW_RETURN_NOT_OK(CoerceAll(args, parameters));
                return MakeCall(result, std::move(args), kernel, failure);
              }});
}

Result<Bound> BindCall(std::string_view function, Args args) {
  const auto found = Functions().all().find(function);
  if (found == Functions().all().end()) {
    std::vector<std::string> known;
    for (const auto& [name, ignored] : Functions().all()) known.push_back(name);
    return Error(ErrorCode::kInvalidExpression, "there is no function '{}'{}", function,
                 Suggest(function, known));
  }
  if (args.size() < found->second.least_args || args.size() > found->second.most_args) {
    return Error(ErrorCode::kInvalidExpression, "{} does not take {} argument{}",
                 absl::AsciiStrToUpper(function), args.size(), args.size() == 1 ? "" : "s");
  }
  Result<Bound> call = found->second.bind(std::move(args));
  // Functions are built from others, and only the innermost is worth naming.
  if (call.ok() || call.status().message().starts_with("in '")) return call;
  return Annotate(call.status(), fmt::format("in '{}'", function));
}

Status CoerceAll(Args& args, const arrow::DataTypeVector& types) {
  for (size_t i = 0; i < args.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(args[i],
                          Coerce(std::move(args[i]), types[std::min(i, types.size() - 1)]));
  }
  return Status::OK();
}

Result<std::string> LiteralText(const Bound& arg) {
  if (!arg.is_literal() || arg.type->id() != arrow::Type::STRING || !arg.value.scalar()->is_valid) {
    return Error(ErrorCode::kInvalidExpression, "expected a constant string");
  }
  return std::string(arg.value.scalar_as<arrow::StringScalar>().view());
}

Result<Bound> Bind(const Expr& expr, const arrow::Schema& schema, int64_t now_micros) {
  return Bind(expr, std::array{Relation{.schema = &schema}}, now_micros);
}

Result<Bound> Bind(const Expr& expr, std::span<const Relation> relations, int64_t now_micros) {
  return Binder(relations, now_micros).Run(expr);
}

Result<Bound> AsCondition(Bound expr) {
  if (expr.type->id() != arrow::Type::BOOL && expr.type->id() != arrow::Type::NA) {
    return Error(ErrorCode::kInvalidExpression, "a condition must be true or false, not of type {}",
                 TypeName(*expr.type));
  }
  return CastTo(std::move(expr), arrow::boolean());
}

Result<Bound> BindFilter(const Filter& filter, const arrow::Schema& schema, int64_t now_micros) {
  const Sql* sql = std::get_if<Sql>(&filter);
  ARROW_ASSIGN_OR_RAISE(
      const Expr expr,
      sql ? ParseSql(*sql) : FromArrow(std::get<arrow::compute::Expression>(filter)));
  ARROW_ASSIGN_OR_RAISE(Bound bound, Bind(expr, schema, now_micros));
  return AsCondition(std::move(bound));
}

}  // namespace ebro
