#include "rows/partitioned_join.h"

#include <algorithm>
#include <ranges>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

#include "base/array_size.h"
#include "scan/morsel_stream.h"
#include "sort/sorter.h"

namespace ebro {
namespace {

ArrayPtr MakeIdArray(std::vector<int64_t> ids) {
  const int64_t length = std::ssize(ids);
  return std::make_shared<arrow::Int64Array>(length, arrow::Buffer::FromVector(std::move(ids)));
}

std::span<const int64_t> GetIds(const arrow::RecordBatch& rows, int column) {
  return {rows.column_data()[column]->GetValues<int64_t>(1), static_cast<size_t>(rows.num_rows())};
}

std::span<const int64_t> GetLastIds(const arrow::RecordBatch& rows) {
  return GetIds(rows, rows.num_columns() - 1);
}

arrow::ArrayVector GetFirstColumns(const arrow::RecordBatch& rows, size_t column_count) {
  return {std::from_range, rows.columns() | std::views::take(column_count)};
}

}  // namespace

PartitionedJoin::PartitionedJoin(const Context& context, const BoundMerge& merge,
                                 const MergeSource& source)
    : context_(context),
      merge_(merge),
      source_(source),
      is_unmatched_(source.rows()),
      match_spool_(context.options().spill_directory, 0) {
  std::set<int> columns = TopLevelColumnsOf(AllOf(merge.on.on_pairs));
  pair_columns_.assign(columns.begin(), columns.lower_bound(merge.first_source));
  columns.merge(TopLevelColumnsOf(AllOf(merge.on.on_source)));
  for (const JoinCondition::Key& key : merge.on.keys) columns.merge(TopLevelColumnsOf(key.source));
  for (const int column : columns) {
    if (column >= merge.first_source) source_columns_.push_back(column - merge.first_source);
  }
}

Result<Bound> PartitionedJoin::PartitionSource() {
  std::vector<Bound> key_ranges;
  part_starts_ = {0};
  for (size_t part = 0; part < source_.parts(); ++part) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, source_.Load(part));
    const int64_t row_count = rows->num_rows();
    const int64_t first_id = part_starts_.back();
    part_starts_.push_back(first_id + row_count);
    arrow::ArrayVector columns;
    // Copied, as a spilled column shares its buffer with all the others.
    for (const int column : source_columns_) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::Concatenate({rows->column(column)}));
    }
    columns.push_back(
        MakeIdArray({std::from_range, std::views::iota(first_id, first_id + row_count)}));
    BatchPtr kept = BatchOf(std::move(columns), row_count);
    if (!source_partitions_) {
      // More would make the fragments of a partition tiny. The margin is for uneven partitions.
      constexpr int64_t kMaxPartitionCount = 512;
      const int64_t row_bytes = (SizeOf(*kept) / row_count) + KeyIndex::kBytesPerRow;
      const int64_t total_bytes = source_.rows() * row_bytes * 5 / 4;
      source_partitions_.emplace(
          context_, std::min(1 + (total_bytes / source_.part_bytes()), kMaxPartitionCount));
    }
    ARROW_ASSIGN_OR_RAISE(const auto keys,
                          SourceJoin::KeysOf(merge_.on, *rows, merge_.first_source));
    ARROW_ASSIGN_OR_RAISE(key_ranges.emplace_back(),
                          SourceJoin::BuildRangePredicate(merge_.on, keys));
    ARROW_ASSIGN_OR_RAISE(
        const RowList partition_ids,
        KeyIndex::GetPartitionIds(keys, row_count, source_partitions_->partition_count()));
    ARROW_RETURN_NOT_OK(source_partitions_->Add(std::move(kept), partition_ids));
  }
  ARROW_RETURN_NOT_OK(source_partitions_->Flush());
  return AnyOf(std::move(key_ranges));
}

Status PartitionedJoin::JoinTarget(ScanPlan plan, const std::set<int>& join_columns) {
  for (const FileBatch& files : plan.files) {
    for (int64_t row = 0; row < files.size(); ++row)
      file_indexes_.emplace(files.path(row), file_indexes_.size());
  }
  plan.columns.assign(join_columns.begin(), join_columns.end());
  plan.picking_columns = join_columns;
  plan.extra_row_bytes = [](const DataFile&, RowRange) { return 2.0 * sizeof(int64_t); };
  const size_t partition_count = source_partitions_->partition_count();
  SpilledPartitions pairs(context_, source_.parts());
  {
    SpilledPartitions target(context_, partition_count);
    const auto add_keys = [&](const OpenFile&, const BatchPtr& rows) -> Status {
      ARROW_ASSIGN_OR_RAISE(const RowList partition_ids,
                            KeyIndex::GetPartitionIds(GetFirstColumns(*rows, merge_.on.keys.size()),
                                                      rows->num_rows(), partition_count));
      return target.Add(rows, partition_ids);
    };
    ARROW_RETURN_NOT_OK(MapMorsels<BatchPtr>(
        context_, plan, std::bind_front(&PartitionedJoin::ReadTargetKeys, this), add_keys));
    ARROW_RETURN_NOT_OK(target.Flush());
    for (size_t partition = 0; partition < partition_count; ++partition)
      ARROW_RETURN_NOT_OK(JoinPartition(partition, target, pairs));
  }
  source_partitions_.reset();
  ARROW_RETURN_NOT_OK(pairs.Flush());
  return SortMatches(pairs);
}

std::vector<int64_t> PartitionedJoin::GetTargetIds(const MorselRows& rows) const {
  constexpr int kPositionBits = 36;
  const int64_t first_id = file_indexes_.at(rows.file().action.path) << kPositionBits;
  std::vector<int64_t> ids = rows.Positions();
  for (int64_t& id : ids) id += first_id;
  return ids;
}

/// The keys, the columns that pairs are tested on, and the target id of the rows that may match.
Result<BatchPtr> PartitionedJoin::ReadTargetKeys(MorselRows rows) const {
  JoinedRows candidates(std::move(rows));
  if (!merge_.on.on_target.empty()) {
    ARROW_ASSIGN_OR_RAISE(const RowList eligible, candidates.Where(AllOf(merge_.on.on_target)));
    ARROW_ASSIGN_OR_RAISE(candidates, candidates.Take(eligible));
  }
  arrow::ArrayVector columns;
  for (const JoinCondition::Key& key : merge_.on.keys) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), candidates.Evaluate(key.target));
  }
  MorselRows& target = candidates.target();
  ARROW_RETURN_NOT_OK(target.Load({pair_columns_.begin(), pair_columns_.end()}));
  for (const int column : pair_columns_) columns.push_back(target.columns()[column]);
  columns.push_back(MakeIdArray(GetTargetIds(target)));
  return BatchOf(std::move(columns), target.size());
}

BatchPtr PartitionedJoin::ExpandSourceColumns(const arrow::RecordBatch& partition_rows) const {
  const int64_t row_count = partition_rows.num_rows();
  arrow::ArrayVector columns(source_.schema()->num_fields(),
                             std::make_shared<arrow::NullArray>(row_count));
  for (int i = 0; i < std::ssize(source_columns_); ++i)
    columns[source_columns_[i]] = partition_rows.column(i);
  return arrow::RecordBatch::Make(source_.schema(), row_count, std::move(columns));
}

/// Adds the source id and target id of each match to `pairs`, by the part of the source.
Status PartitionedJoin::JoinPartition(size_t partition, const SpilledPartitions& target,
                                      SpilledPartitions& pairs) {
  const auto source_blocks =
      source_partitions_->GetBlocks(partition, source_.part_bytes(), KeyIndex::kBytesPerRow);
  const auto target_blocks = target.GetBlocks(partition, context_.window_bytes() / 16);
  for (size_t i = 0; i < source_blocks.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, source_partitions_->Read(source_blocks[i]));
    ARROW_ASSIGN_OR_RAISE(SourceJoin join, SourceJoin::Make(merge_.on, ExpandSourceColumns(*rows),
                                                            merge_.first_source));
    ARROW_RETURN_NOT_OK(merge_.CheckDistinctKeys(join));
    for (size_t j = i + 1; merge_.needs_distinct_keys && j < source_blocks.size(); ++j) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr later_rows, source_partitions_->Read(source_blocks[j]));
      ARROW_RETURN_NOT_OK(merge_.CheckDistinctKeys(join, *ExpandSourceColumns(*later_rows)));
    }
    const std::span<const int64_t> source_ids = GetLastIds(*rows);
    for (const SpilledPartitions::Block block : target_blocks) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr target_keys, target.Read(block));
      ARROW_RETURN_NOT_OK(Probe(join, source_ids.data(), *target_keys, pairs));
    }
    for (const uint32_t row : join.Unmatched()) is_unmatched_[source_ids[row]] = true;
  }
  return Status::OK();
}

Status PartitionedJoin::Probe(SourceJoin& join, const int64_t* source_ids,
                              const arrow::RecordBatch& target_keys,
                              SpilledPartitions& pairs) const {
  const size_t key_count = merge_.on.keys.size();
  arrow::ArrayVector columns(merge_.first_source);
  for (size_t i = 0; i < pair_columns_.size(); ++i)
    columns[pair_columns_[i]] = target_keys.columns()[key_count + i];
  ARROW_ASSIGN_OR_RAISE(const SourceJoin::Matches matches,
                        join.Match(context_, GetFirstColumns(target_keys, key_count), columns,
                                   target_keys.num_rows()));
  if (matches.rival) ARROW_RETURN_NOT_OK(merge_.CheckDuplicateMatch(join.Describe(*matches.rival)));
  const std::span<const int64_t> target_ids = GetLastIds(target_keys);
  const size_t match_count = matches.rows.size();
  std::vector<int64_t> matched_source_ids(match_count);
  std::vector<int64_t> matched_target_ids(match_count);
  RowList parts(match_count);
  for (size_t i = 0; i < match_count; ++i) {
    matched_source_ids[i] = source_ids[matches.sources[i]];
    matched_target_ids[i] = target_ids[matches.rows[i]];
    parts[i] =
        std::ranges::upper_bound(part_starts_, matched_source_ids[i]) - part_starts_.begin() - 1;
  }
  return pairs.Add(BatchOf({MakeIdArray(std::move(matched_source_ids)),
                            MakeIdArray(std::move(matched_target_ids))},
                           std::ssize(parts)),
                   parts);
}

Status PartitionedJoin::SortMatches(const SpilledPartitions& pairs) {
  Sorter sorter(context_, [](const arrow::RecordBatch& rows) -> Result<SortKeys> {
    return SortKeys{{std::from_range, GetLastIds(rows)}};
  });
  const int64_t max_bytes = context_.window_bytes() / 16;
  for (size_t part = 0; part < source_.parts(); ++part) {
    const auto blocks = pairs.GetBlocks(part, max_bytes);
    if (blocks.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const BatchPtr source_rows, source_.Load(part));
    for (const SpilledPartitions::Block block : blocks) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr ids, pairs.Read(block));
      RowList rows;
      for (const int64_t id : GetIds(*ids, 0)) rows.push_back(id - part_starts_[part]);
      BatchPtr matched;
      const auto take_rows = [&](int64_t offset, int64_t row_count) -> Status {
        ARROW_ASSIGN_OR_RAISE(matched,
                              TakeRows(*source_rows, std::span(rows).subspan(offset, row_count)));
        arrow::ArrayVector columns = matched->columns();
        columns.push_back(ids->column(1)->Slice(offset, row_count));
        matched = BatchOf(std::move(columns), row_count);
        return Status::OK();
      };
      ARROW_RETURN_NOT_OK(BatchSizer(1 + (max_bytes / (1 + source_.GetMeanRowBytes())))
                              .MakeAll(std::ssize(rows), 2 * max_bytes, take_rows,
                                       [&] { return sorter.Push(*matched); }));
    }
  }
  return sorter.Finish(std::bind_front(&PartitionedJoin::StoreMatches, this));
}

Status PartitionedJoin::StoreMatches(const BatchPtr& sorted) {
  const int source_column_count = source_.schema()->num_fields();
  const BatchPtr rows =
      BatchOf(GetFirstColumns(*sorted, source_column_count + 1), sorted->num_rows());
  const std::span<const int64_t> target_ids = GetLastIds(*rows);
  // Source rows in different blocks of a partition meet only here.
  int64_t previous_id = match_blocks_.empty() ? -1 : match_blocks_.back().last_target_id;
  for (uint32_t row = 0; row < target_ids.size(); previous_id = target_ids[row++]) {
    if (target_ids[row] != previous_id) continue;
    const BatchPtr source_rows = arrow::RecordBatch::Make(
        source_.schema(), rows->num_rows(), GetFirstColumns(*rows, source_column_count));
    ARROW_RETURN_NOT_OK(merge_.CheckDuplicateMatch(
        SourceJoin::Describe(merge_.on, *source_rows, merge_.first_source, row)));
    break;
  }
  const int64_t block_bytes =
      std::max<int64_t>(256 << 10, 4 * kArrayOverhead * source_column_count);
  for (int64_t offset = 0, row_count = 0; offset < rows->num_rows(); offset += row_count) {
    row_count = CountRowsInBytes(*rows, offset, block_bytes);
    ARROW_ASSIGN_OR_RAISE(Spool::Ticket ticket, match_spool_.Put(rows->Slice(offset, row_count)));
    match_blocks_.push_back({target_ids[offset + row_count - 1], std::move(ticket)});
  }
  return Status::OK();
}

Result<PartitionedJoin::Matches> PartitionedJoin::GetMatches(const MorselRows& rows) const {
  const std::vector<int64_t> ids = GetTargetIds(rows);
  Matches matches;
  arrow::RecordBatchVector slices;
  int64_t size_bytes = 0;
  uint32_t target_row = 0;
  uint32_t source_row = 0;
  auto block = ids.empty() ? match_blocks_.end()
                           : std::ranges::lower_bound(match_blocks_, ids.front(), {},
                                                      &MatchBlock::last_target_id);
  for (; block != match_blocks_.end(); ++block) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr stored, match_spool_.Get(block->rows));
    const std::span<const int64_t> all_ids = GetLastIds(*stored);
    const std::span matched_ids(std::ranges::lower_bound(all_ids, ids.front()),
                                std::ranges::upper_bound(all_ids, ids.back()));
    slices.push_back(stored->Slice(matched_ids.data() - all_ids.data(), std::ssize(matched_ids)));
    ARROW_RETURN_NOT_OK(CheckBatchBytes(size_bytes += SizeOf(*slices.back())));
    for (const int64_t id : matched_ids) {
      while (ids[target_row] < id) ++target_row;
      if (matches.target_rows.empty() || matches.target_rows.back() != target_row) {
        matches.target_rows.push_back(target_row);
        matches.source_rows.push_back(source_row);
      }
      ++source_row;
    }
    if (block->last_target_id >= ids.back()) break;
  }
  if (slices.empty()) return matches;
  ARROW_ASSIGN_OR_RAISE(matches.source, arrow::ConcatenateRecordBatches(slices));
  return matches;
}

RowList PartitionedJoin::GetUnmatchedRows(size_t part) const {
  RowList rows;
  for (int64_t id = part_starts_[part]; id < part_starts_[part + 1]; ++id) {
    if (is_unmatched_[id]) rows.push_back(id - part_starts_[part]);
  }
  return rows;
}

}  // namespace ebro
