#pragma once

#include "features/identity_columns.h"
#include "rows/assignments.h"
#include "rows/joined_rows.h"

namespace ebro {

/// What a statement does to the rows that meet a condition. DELETE and UPDATE have one each.
class Clause {
 public:
  using Action = MergeClause::Action;

  static Clause Delete() { return Clause(Action::kDelete); }

  /// `marks` is for inserts, and must outlive the clause.
  static Result<Clause> Bind(const Scope& scope, const MergeClause& written, IdentityMarks& marks);

  Action action() const { return action_; }
  const std::map<int, Bound>& values() const { return values_; }

  /// The table's columns that it may need, and those that it gives new values.
  std::set<int> ColumnsRead() const;
  std::set<int> ColumnsWritten() const;

  /// A guess at the memory that its constants take in each row.
  int64_t ConstantBytes() const;

  /// Leaves out the rows that an update would not change.
  Result<JoinedRows> WithoutUnchanged(JoinedRows rows) const;

  /// The rows as they become, checked against the table's rules, in the order of its schema. For
  /// an update, a column that is not written is null. Only updates may be made on many threads.
  Result<arrow::ArrayVector> Make(JoinedRows& rows) const;

  std::optional<Bound> condition;
  bool skips_unchanged = false;

 private:
  explicit Clause(Action action) : action_(action) {}

  Status CheckIdentities(JoinedRows& rows, const arrow::ArrayVector& made) const;

  Action action_;
  std::map<int, Bound> values_;
  std::shared_ptr<const Pipeline> pipeline_;
  std::set<int> identities_;  // Among the columns that an update assigns.
};

using Clauses = std::vector<Clause>;

/// Gives each row to the first clause that holds for it, if any does.
Status Dispatch(const Clauses& clauses, JoinedRows rows,
                const std::function<Status(const Clause&, JoinedRows)>& act);

}  // namespace ebro
