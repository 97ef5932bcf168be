#include "ops/merge_columns.h"

#include <arrow/type.h>

#include "base/value_text.h"
#include "protocol/schema.h"
#include "rows/assignments.h"

namespace ebro {
namespace {

using Names = std::vector<std::string>;

/// The field at a path of names; null if there is none.
FieldPtr FieldAt(const arrow::Schema& schema, const Names& path) {
  FieldPtr field = arrow::field("", arrow::struct_(schema.fields()));
  for (const std::string& name : path) {
    const auto index =
        IsStruct(*field->type()) ? FindField(field->type()->fields(), name) : std::nullopt;
    if (!index) return nullptr;
    field = field->type()->field(*index);
  }
  return field;
}

/// The fields that lie on, or within, one of the paths.
arrow::FieldVector FieldsOn(const arrow::FieldVector& fields,
                            const std::set<const arrow::Field*>& chosen) {
  arrow::FieldVector kept;
  for (const FieldPtr& field : fields) {
    if (chosen.contains(field.get())) {
      kept.push_back(field);
    } else if (const auto inner = FieldsOn(field->type()->fields(), chosen); !inner.empty()) {
      kept.push_back(field->WithType(arrow::struct_(inner)));
    }
  }
  return kept;
}

/// Collects the pairs of names that an expression tests for equality, both ways round.
void CollectEqualities(const Expr& expr, std::vector<std::pair<Names, Names>>& pairs) {
  if (expr.function == "=" || expr.function == "<=>") {
    const Expr& left = expr.args.front();
    const Expr& right = expr.args.back();
    if (left.kind == Expr::Kind::kName && right.kind == Expr::Kind::kName)
      pairs.insert(pairs.end(), {{left.parts, right.parts}, {right.parts, left.parts}});
  }
  for (const Expr& arg : expr.args) CollectEqualities(arg, pairs);
}

/// The column that a name is, with or without an alias; empty if it is something else.
std::string ColumnOf(const Names& name, const std::string& alias) {
  return name.size() == 1 || (name.size() == 2 && FoldCase(name[0]) == FoldCase(alias))
             ? name.back()
             : "";
}

}  // namespace

arrow::FieldVector AssignedFields(const MergePlan& plan, const arrow::Schema& source,
                                  const arrow::Schema& table) {
  std::set<const arrow::Field*> chosen;
  for (const MergeClause& clause : plan.clauses) {
    if (clause.action == MergeClause::Action::kDelete) continue;
    if (!clause.values) return source.fields();
    for (const Assignment& assignment : *clause.values) {
      const Names path = TargetNames(assignment.column, table, plan.target_alias);
      const FieldPtr field = FieldAt(source, path);
      const bool takes_it =
          FieldAt(source, TargetNames(assignment.value, source, plan.source_alias)) == field;
      if (field && (takes_it || !FieldAt(table, path))) chosen.insert(field.get());
    }
  }
  return FieldsOn(source.fields(), chosen);
}

SchemaPtr WithSourceNames(const MergePlan& plan, const arrow::Schema& table) {
  // SQL that does not parse is reported when it is bound.
  std::vector<std::pair<Names, Names>> pairs;
  if (const auto on = ParseSql({plan.on, plan.parameters}); on.ok()) CollectEqualities(*on, pairs);
  for (const MergeClause& clause : plan.clauses) {
    for (const Assignment& it : clause.values.value_or(std::vector<Assignment>())) {
      const auto value = ParseSql({it.value});
      if (value.ok() && value->kind == Expr::Kind::kName)
        pairs.emplace_back(ParsePath(it.column, table.fields()), value->parts);
    }
  }
  arrow::FieldVector fields = table.fields();
  for (const auto& [target, source] : pairs) {
    const auto column = FindField(table.fields(), ColumnOf(target, plan.target_alias));
    const std::string name = ColumnOf(source, plan.source_alias);
    if (column && !name.empty() && !FindField(fields, name))
      fields.push_back(arrow::field(name, table.field(*column)->type()));
  }
  return arrow::schema(std::move(fields));
}

}  // namespace ebro
