#pragma once

#include <atomic>

#include "rows/join_condition.h"
#include "rows/joined_rows.h"
#include "rows/key_index.h"

namespace ebro {

/// Joins the table's rows, a morsel at a time, to source rows that are in memory. It holds no row
/// of the table: it finds positions, and clauses then fetch the columns that they need.
class SourceJoin {
 public:
  /// `condition` must outlive the join.
  static Result<SourceJoin> Make(const JoinCondition& condition, BatchPtr source, int first_source);

  /// The values of each key, for any rows of a source.
  static Result<arrow::ArrayVector> KeysOf(const JoinCondition& condition,
                                           const arrow::RecordBatch& source, int first_source);

  const KeyIndex& index() const { return *index_; }

  /// A condition that every matching row of the table meets. It is for pruning, and slow on rows.
  Result<Bound> Reach() const;

  /// The same from only the range of each key, as `KeysOf` returns them.
  static Result<Bound> BuildRangePredicate(const JoinCondition& condition,
                                           const arrow::ArrayVector& keys);

  /// `Reach`, but narrower where that takes little memory to keep.
  Result<Bound> Dependence(Bound reach) const;

  struct Matches {
    RowList rows;     // Ascending.
    RowList sources;  // For each, one source row.
    /// One of several source rows that match the same row.
    std::optional<uint32_t> rival;
  };

  /// Thread-safe.
  Result<Matches> Match(const Context& context, MorselRows& rows);

  /// The same for rows that meet the condition's tests of the table alone. `columns` follows the
  /// table's schema, and has those that the tests of pairs read.
  Result<Matches> Match(const Context& context, const arrow::ArrayVector& keys,
                        const arrow::ArrayVector& columns, int64_t row_count);

  /// The source rows that have matched nothing so far.
  RowList Unmatched() const;

  /// The values that the condition reads of a source row, such as "id = 7".
  static std::string Describe(const JoinCondition& condition, const arrow::RecordBatch& source,
                              int first_source, uint32_t row);
  std::string Describe(uint32_t row) const {
    return Describe(*condition_, *source_, first_source_, row);
  }

 private:
  SourceJoin(const JoinCondition& condition, BatchPtr source, int first_source);

  Matches AcceptHits(KeyIndex::Hits hits);
  Result<Matches> TestPairs(const Context& context, const arrow::ArrayVector& target_columns,
                            const KeyIndex::Hits& hits);

  const JoinCondition* condition_;
  BatchPtr source_;
  int first_source_;
  arrow::ArrayVector keys_;
  std::shared_ptr<const KeyIndex> index_;
  /// By source row. Unless pairs are tested, the first row of a key stands for all.
  std::vector<std::atomic<bool>> matched_;
};

}  // namespace ebro
