#include "datafile/column_reader.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "datafile/chunk_pages.h"

namespace ebro {
namespace {

void CollectLeaves(const FileField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const FileField& child : field.children) CollectLeaves(child, leaves);
}

int64_t CutPoint(const std::vector<int64_t>& starts, int64_t begin, int64_t rows, int64_t end) {
  constexpr int64_t kMaxStretch = 4;
  if (end - begin <= rows) return end;
  if (starts.empty()) return begin + rows;
  const auto after = std::ranges::upper_bound(starts, begin + rows);
  if (*std::prev(after) > begin) return *std::prev(after);
  return std::min({after == starts.end() ? end : *after, end, begin + (rows * kMaxStretch)});
}

}  // namespace

std::vector<int> LeavesOf(const FileField& field) {
  std::vector<int> leaves;
  CollectLeaves(field, leaves);
  return leaves;
}

Result<std::vector<double>> RowBytesOf(const ColumnReaders& readers) {
  std::vector<double> all;
  for (const auto& reader : readers) {
    ARROW_ASSIGN_OR_RAISE(const double bytes, reader ? reader->BytesPerRow() : 0.0);
    all.push_back(std::clamp<double>(bytes, 0, INT32_MAX));
  }
  return all;
}

Result<std::vector<RowRange>> CutIntoPieces(const ColumnReaders& readers,
                                            std::span<const double> row_bytes,
                                            std::span<const RowRange> ranges, int64_t rows) {
  // Pieces take megabytes, so more than these come only from a footer that lies.
  constexpr int64_t kMostPieces = 1 << 16;
  if (!ranges.empty()) rows = std::max(rows, ranges.back().end / kMostPieces);
  std::vector<int64_t> starts;
  const auto largest = std::ranges::max_element(row_bytes);
  if (largest != row_bytes.end() && *largest > 0 &&
      std::ranges::any_of(ranges, [&](RowRange range) { return range.size() > rows; })) {
    ARROW_ASSIGN_OR_RAISE(starts, readers[largest - row_bytes.begin()]->PageStarts());
  }
  std::vector<RowRange> pieces;
  for (const RowRange range : ranges) {
    for (int64_t begin = range.begin; begin < range.end; begin = pieces.back().end) {
      pieces.push_back({begin, CutPoint(starts, begin, rows, range.end)});
      for (const auto& reader : readers) {
        if (reader) reader->Announce(pieces.back());
      }
    }
  }
  return pieces;
}

RowSelection RowSelection::Without(RowRange range, RowList gaps) {
  constexpr int64_t kShortestMeanRun = 16;
  if (std::ssize(gaps) * kShortestMeanRun <= range.size())
    return {range, std::nullopt, std::move(gaps)};
  return {range, OtherRows(gaps, range.size())};
}

std::optional<RowList> RowSelection::List() const {
  return gaps.empty() ? rows : OtherRows(gaps, range.size());
}

std::unique_ptr<ColumnReader> MakeColumnReader(const FilePtr& file, int row_group,
                                               const FileField& field) {
  if (auto own = (field.is_leaf() ? MakeFlatReader : MakeNestedReader)(file, row_group, field))
    return own;
  return MakeLibraryReader(file, row_group, field);
}

}  // namespace ebro
