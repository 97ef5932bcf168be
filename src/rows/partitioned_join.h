#pragma once

#include "rows/bound_merge.h"
#include "rows/merge_source.h"
#include "rows/spilled_partitions.h"

namespace ebro {

/// The join of a merge whose source does not fit in memory: a Grace hash join.
///
/// The keys of both sides are hash-partitioned to disk, and joined a partition at a time. The
/// matching source rows are then sorted into the table's order, so that each morsel of the table is
/// read once for its keys and once for its clauses. A partition that is too large, from skew or for
/// lack of a key, is joined in blocks.
class PartitionedJoin {
 public:
  PartitionedJoin(const Context& context, const BoundMerge& merge, const MergeSource& source);

  /// The first step. Returns a condition for pruning, which every matching row of the table meets.
  Result<Bound> PartitionSource();

  /// The second step. `join_columns` are the table's columns that the condition reads.
  Status JoinTarget(ScanPlan plan, const std::set<int>& join_columns);

  struct Matches {
    RowList target_rows;  // Ascending.
    BatchPtr source;
    RowList source_rows;  // For each target row, its match in `source`.
  };

  /// Thread-safe.
  Result<Matches> GetMatches(const MorselRows& rows) const;

  /// The rows of a part of the source that match nothing.
  RowList GetUnmatchedRows(size_t part) const;

 private:
  struct MatchBlock {
    int64_t last_target_id;
    Spool::Ticket rows;  // The source's columns, and then the target id of each match.
  };

  /// Numbers that ascend in the order of the plan's files, and of the rows in each.
  std::vector<int64_t> GetTargetIds(const MorselRows& rows) const;

  /// The source's schema, with only the columns that a partition keeps.
  BatchPtr ExpandSourceColumns(const arrow::RecordBatch& partition_rows) const;

  Result<BatchPtr> ReadTargetKeys(MorselRows rows) const;
  Status JoinPartition(size_t partition, const SpilledPartitions& target, SpilledPartitions& pairs);
  Status Probe(SourceJoin& join, const int64_t* source_ids, const arrow::RecordBatch& target_keys,
               SpilledPartitions& pairs) const;
  Status SortMatches(const SpilledPartitions& pairs);
  Status StoreMatches(const BatchPtr& sorted);

  const Context& context_;
  const BoundMerge& merge_;
  const MergeSource& source_;
  std::vector<int> source_columns_;  // Those that the condition reads.
  std::vector<int> pair_columns_;    // The table's columns that the tests of pairs read.

  /// Those source columns, and then the source id of each row: its index in the whole source.
  std::optional<SpilledPartitions> source_partitions_;
  std::vector<int64_t> part_starts_;  // The first source id of each part, and then the row count.
  std::vector<bool> is_unmatched_;    // By source id.
  std::map<std::string, int64_t, std::less<>> file_indexes_;  // By path.

  Spool match_spool_;
  std::vector<MatchBlock> match_blocks_;  // In the order of their target ids.
};

}  // namespace ebro
