#pragma once

#include "base/context.h"
#include "ebro/row_changes.h"
#include "expr/bound.h"
#include "protocol/table_definition.h"

namespace ebro {

/// What the SQL of a statement is bound against.
struct Scope {
  /// What an expression in a clause of this kind can see.
  Result<Bound> Bind(const std::string& sql, MergeClause::When when) const;

  const Context& context;
  DefinitionPtr table;
  Parameters parameters;
  int64_t now_micros = context.clock().NowMs() * 1000;

  // The rest is for merges.
  SchemaPtr source;
  std::string source_alias;
  std::string target_alias;
  /// Whether a column or field that the source lacks keeps its value, or is an error.
  bool keeps_missing = false;
};

/// The names along the path that an assignment is to. The last ones need not exist.
std::vector<std::string> TargetNames(const std::string& column, const arrow::Schema& table,
                                     const std::string& alias);

/// The new value of each top-level column that an update or insert assigns, just as the table
/// stores it. Evaluating one fails if that would change it.
Result<std::map<int, Bound>> BindAssignments(const Scope& scope, const MergeClause& clause);

}  // namespace ebro
