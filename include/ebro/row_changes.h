#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ebro/export.h"
#include "ebro/filter.h"
#include "ebro/write_plan.h"

namespace EBRO_EXPORT ebro {

/// How a statement or a transaction is committed. `WritePlan` explains each.
struct CommitOptions {
  bool dry_run = false;
  std::optional<AppTransaction> app_transaction;
  std::map<std::string, std::string> commit_metadata;
  std::optional<int64_t> if_version;
};

struct Assignment {
  /// From Spark SQL, such as "price = price * 2, note = 'sold'".
  static Result<std::vector<Assignment>> Parse(std::string_view sql);

  /// A name, or a dotted path into structs.
  std::string column;
  /// Spark SQL, or DEFAULT. The column must be able to hold the result exactly.
  std::string value;
};

struct UpdatePlan {
  std::vector<Assignment> set;
  /// Unset means every row.
  std::optional<Filter> where;
  /// For the values.
  Parameters parameters;
};

/// What a merge does to one kind of row. Of each kind, the first clause that holds applies.
struct MergeClause {
  /// From Spark SQL, such as "WHEN MATCHED AND s.gone THEN DELETE". WHEN may be left out.
  static Result<MergeClause> Parse(std::string_view sql);

  enum class When : uint8_t { kMatched, kNotMatched, kNotMatchedBySource };
  enum class Action : uint8_t { kUpdate, kDelete, kInsert };

  When when = When::kMatched;
  Action action = Action::kUpdate;
  /// Only the last clause of its kind may have none.
  std::optional<std::string> condition;
  /// Unset is `*`: every column, from the source's column of that name.
  std::optional<std::vector<Assignment>> values;
};

struct MergePlan {
  /// Which rows of the table and of the source match, in Spark SQL.
  std::string on;
  std::vector<MergeClause> clauses;
  std::string source_alias = "s";
  std::string target_alias = "t";
  /// For all of the SQL.
  Parameters parameters;
  /// Add the source's columns and fields that the clauses assign and the table lacks.
  bool merge_schema = false;
  /// Round the source's times down to microseconds.
  bool truncate_nanoseconds = false;
  /// Let a stream without rows delete the table's. Files have an option of their own.
  bool allow_empty = true;
};

/// An upsert that is safe to replay. Null keys match each other, a key may be in the source only
/// once, and a row that would not change is left alone. Columns that the source lacks keep their
/// values.
struct KeyedMergePlan {
  std::vector<std::string> keys;
  /// Also delete the rows whose keys the source lacks.
  bool delete_missing = false;
  /// Let a source without rows delete the table's.
  bool allow_empty = false;
  bool merge_schema = false;
  bool truncate_nanoseconds = false;
};

/// Change events, which may come in any order and more than once. For each key the highest
/// sequence wins, across calls too: the table remembers its deleted keys.
struct ChangesPlan {
  std::vector<std::string> keys;
  /// Compared one after another. They are never null, and tell the events of a key apart.
  std::vector<std::string> sequence_by;
  /// Which events are deletes. The columns that it reads need not be the table's.
  std::optional<Filter> delete_when;
  /// Keep a row for each event, which holds from `_valid_from` up to `_valid_to`. Otherwise the
  /// table must have the columns of the sequence.
  bool history = false;
  bool merge_schema = false;
  bool truncate_nanoseconds = false;
};

}  // namespace EBRO_EXPORT ebro
