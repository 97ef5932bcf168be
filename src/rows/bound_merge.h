#pragma once

#include "rows/clause.h"
#include "rows/join_condition.h"
#include "rows/source_join.h"

namespace ebro {

/// A merge whose SQL is bound.
struct BoundMerge {
  /// Those of the clauses that are for the table's rows.
  std::vector<const Clause*> TargetClauses() const;

  /// Fails if it may matter which of several source rows matches a row of the table, as in Spark.
  /// `source_row` describes one of them.
  Status CheckDuplicateMatch(const std::string& source_row) const;

  /// Fails if keys must be distinct, and the source rows of `join` repeat one.
  Status CheckDistinctKeys(const SourceJoin& join) const;

  /// The same between those and other source rows.
  Status CheckDistinctKeys(const SourceJoin& join, const arrow::RecordBatch& other_rows) const;

  int first_source = 0;
  JoinCondition on;
  Clauses matched;
  Clauses not_matched;
  Clauses not_matched_by_source;
  /// Whether a key may be in the source only once, matched or not.
  bool needs_distinct_keys = false;
};

}  // namespace ebro
