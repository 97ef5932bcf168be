#pragma once

#include "scan/morsel.h"

namespace ebro {

/// In expressions, the source's columns are numbered after the table's and its two hidden ones.
int FirstSourceColumn(const TableDefinition& table);

/// What a clause works on: rows of the table, rows of a source, or pairs of them. A column is
/// fetched when it is first needed.
class JoinedRows {
 public:
  struct Source {
    BatchPtr batch;
    int first_column = 0;
    RowList rows;
  };

  explicit JoinedRows(MorselRows target) : target_(std::move(target)) {}
  JoinedRows(std::optional<MorselRows> target, Source source)
      : target_(std::move(target)), source_(std::move(source)) {}

  int64_t size() const { return target_ ? target_->size() : std::ssize(source_.rows); }

  /// Only for rows that have one.
  MorselRows& target() { return target_.value(); }  // NOLINT(bugprone-unchecked-optional-access)

  Result<ArrayPtr> Evaluate(const Bound& expr);

  /// The rows for which a condition is true.
  Result<RowList> Where(const Bound& condition);

  /// `rows` are ascending.
  Result<JoinedRows> Take(const RowList& rows) const;

 private:
  std::optional<MorselRows> target_;
  Source source_;
  std::map<int, ArrayPtr> gathered_;  // From the source.
};

}  // namespace ebro
