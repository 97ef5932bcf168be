#include "rows/assignments.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/api.h>

#include "base/value_text.h"
#include "expr/casts.h"
#include "expr/functions.h"
#include "expr/literals.h"
#include "features/stored_sql.h"
#include "protocol/features.h"
#include "protocol/field_index.h"
#include "protocol/schema.h"
#include "rows/joined_rows.h"
#include "write/conform.h"
#include "write/pipeline.h"

namespace ebro {
namespace {

using arrow::Type;
using When = MergeClause::When;

Bound NullOf(const TypePtr& type) { return Bound::Literal(arrow::MakeNullScalar(type)); }

Result<Bound> FieldOf(const Bound& parent, const std::string& name) {
  return BindCall("[]", ArgsOf(parent, Bound::Literal(arrow::MakeScalar(name))));
}

/// A struct with a value for each field of `type`.
template <typename ValueOf>
Result<Bound> StructOf(const arrow::DataType& type, ValueOf value_of) {
  Args args;
  for (int i = 0; i < type.num_fields(); ++i) {
    args.push_back(Bound::Literal(arrow::MakeScalar(type.field(i)->name())));
    ARROW_ASSIGN_OR_RAISE(Bound value, value_of(i));
    args.push_back(std::move(value));
  }
  return BindCall("named_struct", std::move(args));
}

/// Reads a string constant as the value that it spells, and spells other values for a string
/// column. Neither loses anything, which the cast to the column's type then sees to.
Result<Bound> Respell(Bound value, const TypePtr& type) {
  const Type::type from = value.type->id();
  if (type->id() == Type::STRING && !is_nested(from) && from != Type::BINARY)
    return CastTo(std::move(value), type);
  if (from != Type::STRING || !value.is_literal() || is_nested(type->id())) return value;
  if (!value.value.scalar()->is_valid) return NullOf(type);
  if (is_integer(type->id()) || is_decimal(type->id())) {
    ARROW_ASSIGN_OR_RAISE(const std::string text, LiteralText(value));
    const ScalarPtr number =
        !text.empty() && absl::ascii_isdigit(text.back()) ? NumberLiteral(text) : nullptr;
    if (!number) return Error(ErrorCode::kInvalidExpression, "'{}' is not a number", text);
    return Bound::Literal(number);
  }
  return CastTo(std::move(value), type->id() == Type::DATE32 ? TimestampNtzType() : type);
}

class Assigner {
 public:
  Assigner(const Scope& scope, const MergeClause& clause)
      : scope_(scope),
        table_(*scope.table),
        clause_(clause),
        inserts_(clause.action == MergeClause::Action::kInsert) {}

  Result<std::map<int, Bound>> Run() {
    if (!clause_.values) {
      ARROW_RETURN_NOT_OK(AddStar());
    } else if (clause_.values->empty()) {
      return Error(ErrorCode::kInvalidArgument, "no column is given a value");
    } else {
      for (const Assignment& it : *clause_.values)
        ARROW_RETURN_NOT_OK(Annotate(Add(it), fmt::format("the value for '{}'", it.column)));
    }
    std::map<int, Bound> values;
    for (const auto& [path, ignored] : given_) {
      const int column = path[0];
      if (values.contains(column)) continue;
      const TypePtr& type = table_.row_schema->field(column)->type();
      ARROW_ASSIGN_OR_RAISE(Bound value,
                            Build({column}, inserts_ ? NullOf(type) : Bound::Column(column, type)));
      ARROW_ASSIGN_OR_RAISE(values[column], AsStored(std::move(value), column));
    }
    return values;
  }

 private:
  Status AddStar() {
    const arrow::FieldVector& source = scope_.source->fields();
    const FieldIndex in_source(source);
    for (int column = 0; column < table_.schema->num_fields(); ++column) {
      const arrow::Field& field = *table_.schema->field(column);
      if (const auto index = in_source.Find(field.name())) {
        given_[{column}] =
            Bound::Column(FirstSourceColumn(table_) + *index, source[*index]->type());
      } else if (!scope_.keeps_missing && !IsComputed(field)) {
        return Missing(field.name());
      }
    }
    if (!given_.empty()) return Status::OK();
    return Error(ErrorCode::kSchemaMismatch, "the source has none of the table's columns");
  }

  static Status Missing(const std::string& name) {
    return Error(ErrorCode::kSchemaMismatch,
                 "there is no value for '{}'; name the columns and fields to set, or let the "
                 "schema mode 'merge' leave it out",
                 name);
  }

  Status Add(const Assignment& assignment) {
    ColumnPath path;
    FieldPtr field;
    for (const std::string& name :
         TargetNames(assignment.column, *table_.schema, scope_.target_alias)) {
      if (field && !IsStruct(*field->type())) {
        return Error(ErrorCode::kInvalidExpression, "'{}' is {}, which can only be set whole",
                     field->name(), TypeName(*field->type()));
      }
      const SchemaPtr members = field ? arrow::schema(field->type()->fields()) : table_.schema;
      ARROW_ASSIGN_OR_RAISE(path.emplace_back(),
                            RequireColumn(*members, name, ErrorCode::kInvalidExpression));
      field = members->field(path.back());
    }
    if (std::ranges::any_of(given_, [&](const auto& other) {
          const auto [ours, theirs] = std::ranges::mismatch(path, other.first);
          return ours == path.end() || theirs == other.first.end();
        })) {
      return Error(ErrorCode::kInvalidArgument, "'{}' is set more than once", field->name());
    }

    const TypePtr type = WithoutMetadata(field)->type();
    if (FoldCase(assignment.value) == "default" && !FindField(table_.schema->fields(), "default")) {
      const auto sql = IsActive(table_, "allowColumnDefaults")
                           ? MetadataOf(*field, kDefaultKey).string()
                           : std::nullopt;
      return BindStored(scope_.context, table_, sql.value_or("NULL"), "the default", type)
          .Value(&given_[path]);
    }
    Result<Bound> value = scope_.Bind(assignment.value, clause_.when);
    if (!value.ok() && type->id() == Type::STRING &&
        assignment.value.find_first_of("'\"(.:") == std::string::npos)
      return Annotate(value.status(), "it is read as SQL, in which text needs single quotes");
    ARROW_RETURN_NOT_OK(value);
    return Respell(std::move(*value), type).Value(&given_[path]);
  }

  /// The new value at a path, whose value so far is `old`.
  Result<Bound> Build(const ColumnPath& path, const Bound& old) const {
    const auto next = given_.lower_bound(path);
    if (next == given_.end() || std::ranges::mismatch(path, next->first).in1 != path.end())
      return old;
    if (next->first == path)
      return Complete(next->second, old, FieldsAlong(*table_.schema, path).back()->name());
    return StructOf(*old.type, [&](int i) -> Result<Bound> {
      ColumnPath inner = path;
      inner.push_back(i);
      ARROW_ASSIGN_OR_RAISE(const Bound part, FieldOf(old, old.type->field(i)->name()));
      return Build(inner, part);
    });
  }

  static bool Lacks(const arrow::DataType& given, const arrow::DataType& type) {
    return IsStruct(given) && IsStruct(type) &&
           std::ranges::any_of(type.fields(), [&](const FieldPtr& field) {
             const auto index = FindField(given.fields(), field->name());
             return !index || Lacks(*given.field(*index)->type(), *field->type());
           });
  }

  /// Gives a struct the fields that it lacks, from `old`.
  Result<Bound> Complete(const Bound& value, const Bound& old, const std::string& name) const {
    if (!Lacks(*value.type, *old.type)) return value;
    ARROW_RETURN_NOT_OK(CheckAssignable(arrow::Schema({arrow::field(name, value.type)}),
                                        {WithNullableFields(arrow::field(name, old.type))},
                                        Statement::kRowChange));
    ARROW_ASSIGN_OR_RAISE(Bound whole, StructOf(*old.type, [&](int i) -> Result<Bound> {
                            const std::string& field = old.type->field(i)->name();
                            ARROW_ASSIGN_OR_RAISE(Bound kept, FieldOf(old, field));
                            if (!FindField(value.type->fields(), field))
                              return scope_.keeps_missing ? Result<Bound>(std::move(kept))
                                                          : Missing(name + "." + field);
                            ARROW_ASSIGN_OR_RAISE(const Bound part, FieldOf(value, field));
                            return Complete(part, kept, name + "." + field);
                          }));
    ARROW_ASSIGN_OR_RAISE(Bound is_null, BindCall("isnull", ArgsOf(value)));
    Bound nothing = NullOf(whole.type);
    return BindCall("if", ArgsOf(std::move(is_null), std::move(nothing), std::move(whole)));
  }

  Result<Bound> AsStored(Bound value, int column) const {
    const FieldPtr& field = table_.row_schema->field(column);
    ARROW_RETURN_NOT_OK(CheckAssignable(arrow::Schema({arrow::field(field->name(), value.type)}),
                                        {field}, Statement::kRowChange));
    const auto store = [field, is_partition = table_.IsPartitionColumn(column)](
                           const std::vector<arrow::Datum>& args) -> Result<arrow::Datum> {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values,
                            Conform(args[0].make_array(), field->type(), field->name(),
                                    /*truncate_nanoseconds=*/false));
      return is_partition ? AsStoredInPartition(values) : values;
    };
    return MakeCall(field->type(), ArgsOf(std::move(value)), store, Failure::kPossible);
  }

  const Scope& scope_;
  const TableDefinition& table_;
  const MergeClause& clause_;
  bool inserts_;
  std::map<ColumnPath, Bound> given_;
};

}  // namespace

Result<Bound> Scope::Bind(const std::string& sql, When when) const {
  ARROW_ASSIGN_OR_RAISE(const Expr expr, ParseSql({sql, parameters}));
  std::vector<Relation> relations = {{target_alias, table->row_schema.get()}};
  if (source) {
    relations.push_back({source_alias, source.get(), FirstSourceColumn(*table)});
    if (when == When::kNotMatched) relations[0].unseen = "no row of the table matches here";
    if (when == When::kNotMatchedBySource)
      relations[1].unseen = "no row of the source matches here";
  }
  return ebro::Bind(expr, relations, now_micros);
}

std::vector<std::string> TargetNames(const std::string& column, const arrow::Schema& table,
                                     const std::string& alias) {
  std::vector<std::string> names = ParsePath(column, table.fields());
  if (names.size() > 1 && FoldCase(names[0]) == FoldCase(alias) &&
      (!FindField(table.fields(), alias) || FindField(table.fields(), names[1])))
    names.erase(names.begin());
  return names;
}

Result<std::map<int, Bound>> BindAssignments(const Scope& scope, const MergeClause& clause) {
  return Assigner(scope, clause).Run();
}

}  // namespace ebro
