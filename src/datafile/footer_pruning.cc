#include "datafile/footer_pruning.h"

#include <algorithm>
#include <map>

#include <arrow/api.h>
#include <parquet/statistics.h>

#include "datafile/bloom_filter.h"
#include "expr/prune.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

/// The statistics of a row group or page, as Parquet encodes them.
struct Summary {
  std::optional<std::string> min;
  std::optional<std::string> max;
  std::optional<int64_t> nulls;
  int64_t rows = 0;
};

/// A column of the filter that the file has statistics for.
struct Leaf {
  const FileField* field;
  const parquet::ColumnDescriptor* column;
  TypePtr table_type;
};

std::optional<Leaf> FindLeaf(const ParquetFile& file, const TableDefinition& table,
                             const ColumnPath& path) {
  const arrow::FieldVector fields = FieldsAlong(*table.schema, path);
  const FileField* field = FileMapping(table, file).Find(file, fields);
  if (field == nullptr || !field->is_leaf() || table.IsPartitionColumn(path[0]))
    return std::nullopt;
  const auto* column = file.footer().schema()->Column(field->column_index);
  if (column->sort_order() == parquet::SortOrder::UNKNOWN ||
      !IsDecodable(*column, *field->field->type()))
    return std::nullopt;
  if (file.has_julian_dates() && is_temporal(fields.back()->type()->id())) return std::nullopt;
  return Leaf{field, column, fields.back()->type()};
}

Result<ArrayPtr> DecodeBounds(const Leaf& leaf, const std::vector<Summary>& summaries,
                              std::optional<std::string> Summary::* which) {
  const bool is_bytes = leaf.column->physical_type() == parquet::Type::BYTE_ARRAY;
  const auto sink =
      MakeValueSink(*leaf.column, leaf.field->field->type(), StringLayout::kOffsets, {});
  arrow::TypedBufferBuilder<bool> known;
  ByteBuffer plain;
  for (const Summary& summary : summaries) {
    const auto& bound = summary.*which;
    const bool usable = bound && (is_bytes || std::ssize(*bound) == WidthOf(*leaf.column));
    ARROW_RETURN_NOT_OK(known.Append(usable));
    if (!usable) continue;
    plain.Reset(0);
    if (is_bytes) plain.AppendValue(static_cast<uint32_t>(bound->size()));
    std::ranges::copy(*bound, plain.Extend(bound->size()));
    ARROW_RETURN_NOT_OK(sink->Append(Encoding::PLAIN, plain.bytes(), {.end = 1}, plain));
  }
  const int64_t unknown = known.false_count();
  ARROW_RETURN_NOT_OK(known.Reserve(64));  // Sinks read validity by the word.
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, known.Finish(/*shrink_to_fit=*/false));

  // A bound that does not fit the table's type is no bound.
  return FileMapping()
      .Conform(sink->Finish(std::move(validity), unknown), leaf.table_type, leaf.table_type)
      .ValueOr(nullptr);
}

Result<Bounds> ToBounds(const Leaf& leaf, const std::vector<Summary>& summaries) {
  Bounds bounds(std::ssize(summaries));
  ARROW_ASSIGN_OR_RAISE(bounds.min, DecodeBounds(leaf, summaries, &Summary::min));
  ARROW_ASSIGN_OR_RAISE(bounds.max, DecodeBounds(leaf, summaries, &Summary::max));
  for (size_t i = 0; i < summaries.size(); ++i) {
    bounds.may_be_null[i] = summaries[i].nulls != 0;
    bounds.may_be_set[i] = summaries[i].nulls != summaries[i].rows;
  }
  return bounds;
}

Summary Summarize(const parquet::ColumnChunkMetaData& chunk) {
  Summary summary{.rows = chunk.num_values()};
  if (!chunk.is_stats_set()) return summary;
  const auto stats = chunk.encoded_statistics();
  if (stats->has_min) summary.min = stats->min();
  if (stats->has_max) summary.max = stats->max();
  if (stats->has_null_count) summary.nulls = stats->null_count;
  return summary;
}

/// The pages of a chunk by their first rows; empty if it has no index.
Result<std::map<int64_t, Summary>> SummarizePages(const ParquetFile& file,
                                                  const parquet::ColumnChunkMetaData& chunk,
                                                  int leaf) {
  std::map<int64_t, Summary> pages;
  ARROW_ASSIGN_OR_RAISE(const auto index, file.ReadColumnIndex(chunk, leaf));
  ARROW_ASSIGN_OR_RAISE(const auto offsets, file.ReadOffsetIndex(chunk));
  if (!index || !offsets || index->null_pages().size() != offsets->page_locations().size())
    return pages;
  int64_t end = chunk.num_values();
  for (size_t i = index->null_pages().size(); i-- > 0;) {
    const int64_t begin = offsets->page_locations()[i].first_row_index;
    if (begin < 0 || begin >= end) break;
    Summary& page = pages[begin];
    page.rows = std::exchange(end, begin) - begin;
    if (index->has_null_counts()) page.nulls = index->null_counts()[i];
    if (index->null_pages()[i]) continue;
    page.min = index->encoded_min_values()[i];
    page.max = index->encoded_max_values()[i];
  }
  if (end != 0) pages.clear();
  return pages;
}

Result<arrow::ArrayVector> RepeatAll(arrow::ArrayVector constants, int64_t length) {
  for (ArrayPtr& constant : constants) {
    if (!constant) continue;
    ARROW_ASSIGN_OR_RAISE(constant, Repeat(constant, 0, length));
  }
  return constants;
}

}  // namespace

Result<RowList> FooterPruner::RowGroups() const {
  const int count = file_.footer().num_row_groups();
  const auto bounds = [&](const ColumnPath& path) -> Result<Bounds> {
    const auto leaf = FindLeaf(file_, table_, path);
    if (!leaf) return Bounds(count);
    std::vector<Summary> summaries(count);
    for (int i = 0; i < count; ++i)
      summaries[i] = Summarize(*file_.footer().RowGroup(i)->ColumnChunk(leaf->field->column_index));
    return ToBounds(*leaf, summaries);
  };
  const auto rule_out = [&](const ColumnPath& path, const ArrayPtr& values,
                            std::vector<bool>& marks) {
    const auto leaf = FindLeaf(file_, table_, path);
    // In a file from before a change of type, the same values have other bytes.
    if (!leaf || !leaf->field->field->type()->Equals(values->type())) return Status::OK();
    return RuleOutByBloomFilters(file_, leaf->field->column_index, values, marks);
  };
  ARROW_ASSIGN_OR_RAISE(auto constants, RepeatAll(constants_, count));
  return MayMatch(condition_, {count, bounds, std::move(constants), rule_out});
}

Result<std::vector<RowRange>> FooterPruner::Rows(int row_group) const {
  const auto group = file_.footer().RowGroup(row_group);
  // Columns break their pages at different rows. Between any two breaks, each is within one page.
  std::map<ColumnPath, std::pair<Leaf, std::map<int64_t, Summary>>> indexed;
  std::set<int64_t> distinct = {0, group->num_rows()};
  for (const ColumnPath& path : ColumnsOf(condition_)) {
    const auto leaf = FindLeaf(file_, table_, path);
    if (!leaf) continue;
    const int index = leaf->field->column_index;
    ARROW_ASSIGN_OR_RAISE(auto pages, SummarizePages(file_, *group->ColumnChunk(index), index));
    if (pages.empty() || pages.rbegin()->first >= group->num_rows()) continue;
    for (const auto& [first_row, page] : pages) distinct.insert(first_row);
    indexed.emplace(path, std::pair(*leaf, std::move(pages)));
  }
  const std::vector<int64_t> breaks(distinct.begin(), distinct.end());
  const int64_t count = std::ssize(breaks) - 1;

  const auto bounds = [&](const ColumnPath& path) -> Result<Bounds> {
    if (!indexed.contains(path)) return Bounds(count);
    const auto& [leaf, pages] = indexed.at(path);
    std::vector<Summary> summaries(count);
    for (int64_t i = 0; i < count; ++i)
      summaries[i] = std::prev(pages.upper_bound(breaks[i]))->second;
    return ToBounds(leaf, summaries);
  };
  ARROW_ASSIGN_OR_RAISE(auto constants, RepeatAll(constants_, count));
  ARROW_ASSIGN_OR_RAISE(const RowList matching,
                        MayMatch(condition_, {count, bounds, std::move(constants)}));
  std::vector<RowRange> ranges;
  for (const uint32_t i : matching) {
    if (ranges.empty() || ranges.back().end != breaks[i]) ranges.push_back({breaks[i], 0});
    ranges.back().end = breaks[i + 1];
  }
  return ranges;
}

}  // namespace ebro
