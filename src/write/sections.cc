#include "write/sections.h"

#include <algorithm>

#include <arrow/api.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "base/cells.h"
#include "datafile/chunk_copy.h"

namespace ebro {
namespace {

/// How many selected rows come before one.
uint32_t Rank(const RowSelection& selection, int64_t row) {
  const RowList& listed = selection.rows ? *selection.rows : selection.gaps;
  const int64_t before = std::ranges::lower_bound(listed, row) - listed.begin();
  return selection.rows ? before : row - before;
}

/// Morsels that follow each other in a row group, and become one row group of the new file.
class Section {
 public:
  Section(const FileSettings& settings, std::span<const Patch> patches, std::vector<Morsel> morsels)
      : settings_(settings), patches_(patches), morsels_(std::move(morsels)) {}

  Result<EncodedRowGroup> Encode(const Context& context, const Spool* spool) {
    int64_t rows = 0;
    for (const Morsel& morsel : morsels_) {
      ARROW_RETURN_NOT_OK(AddPiece(morsel, spool));
      rows += pieces_.back().selection.size();
    }
    if (rows == 0) return EncodedRowGroup();
    const RowGroupScan& scan = *morsels_[0].row_group;
    is_whole_ = rows == scan.file().parquet->footer().RowGroup(scan.index())->num_rows();
    std::vector<int64_t> bytes;
    for (const int column : settings_.columns) bytes.push_back(scan.BytesOf(rows, column));
    auto group = AssembleRowGroup(context, *settings_.format, rows, bytes,
                                  [this](int field) { return ChunksOf(field); });
    if (group.ok()) scan.Release({morsels_.front().range.begin, morsels_.back().range.end});
    return group;
  }

  /// Whether the patches change a value in columns that hold most of its bytes.
  Result<bool> ChangesMost(const Spool* spool) {
    ARROW_RETURN_NOT_OK(AddPiece(morsels_[0], spool));
    const RowGroupScan& scan = *morsels_[0].row_group;
    const int64_t rows = morsels_[0].range.size();
    int64_t balance = 0;
    for (const int column : settings_.columns) {
      bool changed = false;
      if (patched_.contains(column)) ARROW_RETURN_NOT_OK(ReadPatched(pieces_[0], column, changed));
      balance += (changed ? 1 : -1) * scan.BytesOf(rows, column);
    }
    return balance > 0;
  }

 private:
  /// The part of a patch that falls in a morsel.
  struct Overlay {
    RowList rows;  // Counted among those that stay.
    std::map<int, ArrayPtr> values;
  };

  struct Piece {
    RowSelection selection;
    std::vector<Overlay> overlays;
  };

  Status AddPiece(const Morsel& morsel, const Spool* spool) {
    Piece& piece = pieces_.emplace_back(Piece{morsel.row_group->Visible(morsel.range)});
    const int64_t begin = morsel.row_group->first_row() + morsel.range.begin;
    const int64_t end = begin + morsel.range.size();
    for (const Patch& patch : patches_) {
      if (!patch.Overlaps(begin, end)) continue;
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, spool->Get(patch.rows));
      const std::span all(batch->column_data().back()->GetValues<int64_t>(1), batch->num_rows());
      const std::span inside(std::ranges::lower_bound(all, begin),
                             std::ranges::lower_bound(all, end));
      if (inside.empty()) continue;
      Overlay& overlay = piece.overlays.emplace_back();
      for (const int64_t position : inside)
        overlay.rows.push_back(Rank(piece.selection, position - begin));
      for (int i = 0; i < std::ssize(patch.columns); ++i) {
        overlay.values[patch.columns[i]] =
            batch->column(i)->Slice(inside.data() - all.data(), std::ssize(inside));
        patched_.insert(patch.columns[i]);
        ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*overlay.values[patch.columns[i]])));
      }
    }
    return Status::OK();
  }

  /// Empty if the column must be encoded anew.
  Result<std::vector<EncodedChunk>> TryCopy(int field) const {
    const RowGroupScan& scan = *morsels_[0].row_group;
    const int column = settings_.columns[field];
    const FileField* stored = scan.file().fields[column];
    // In the new file, a row without a stored id would get another.
    const bool holds_ids = column >= scan.file().plan.table->row_id_column.value_or(INT32_MAX);
    if (!is_whole_ || stored == nullptr || holds_ids) return std::vector<EncodedChunk>();
    return CopyColumn(scan.file().parquet, scan.index(), *stored, *settings_.format, field);
  }

  /// Sets `changed` if an overlay holds a value that the file does not.
  Result<ArrayPtr> ReadPatched(const Piece& piece, int column, bool& changed) const {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, morsels_[0].row_group->Read(column, piece.selection,
                                                                       StringLayout::kOffsets));
    for (const Overlay& overlay : piece.overlays) {
      const auto fresh = overlay.values.find(column);
      if (fresh == overlay.values.end()) continue;
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr old, TakeRows(values, overlay.rows));
      if (SameRows(old, fresh->second).size() == overlay.rows.size()) continue;
      changed = true;
      ARROW_ASSIGN_OR_RAISE(values, ReplaceRows(*values, overlay.rows, fresh->second));
    }
    return values;
  }

  Result<std::vector<EncodedChunk>> ChunksOf(int field) const {
    const int column = settings_.columns[field];
    ARROW_ASSIGN_OR_RAISE(std::vector<EncodedChunk> copied, TryCopy(field));
    if (!copied.empty() && !patched_.contains(column)) return copied;
    bool changed = false;
    arrow::ArrayVector values;
    int64_t decoded_bytes = 0;
    for (const Piece& piece : pieces_) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr part, ReadPatched(piece, column, changed));
      ARROW_RETURN_NOT_OK(CheckBatchBytes(decoded_bytes += GetDecodedBytes(*part)));
      values.push_back(settings_.AsStored(part, column));
    }
    if (!copied.empty() && !changed) return copied;
    ARROW_ASSIGN_OR_RAISE(
        std::vector<EncodedChunk> chunks,
        EncodeColumn(*settings_.format, field, arrow::ChunkedArray(std::move(values))));
    for (const EncodedChunk& chunk : chunks)
      ARROW_RETURN_NOT_OK(ChargeBatchBytes(chunk.dictionary_page.size() + chunk.data_pages.size()));
    return chunks;
  }

  const FileSettings& settings_;
  std::span<const Patch> patches_;
  std::vector<Morsel> morsels_;
  std::vector<Piece> pieces_;
  std::set<int> patched_;
  bool is_whole_ = false;
};

/// Judged by the first rows that are patched.
Result<bool> SeemsToChangeMost(const FileSettings& settings, std::span<const Morsel> group,
                               std::span<const Patch> patches, const Spool* spool,
                               int64_t max_bytes) {
  for (const Morsel& morsel : group) {
    const int64_t first = morsel.row_group->first_row();
    const auto patch = std::ranges::find_if(patches, [&](const Patch& it) {
      return it.Overlaps(first + morsel.range.begin, first + morsel.range.end);
    });
    if (patch == patches.end()) continue;
    constexpr int64_t kSampleRows = 4096;
    const int64_t begin = std::max(morsel.range.begin, patch->first_position - first);
    bool changes_most = false;
    const auto sample = [&](int64_t row_count) {
      return Section(settings, patches, {{morsel.row_group, {begin, begin + row_count}}})
          .ChangesMost(spool)
          .Value(&changes_most);
    };
    ARROW_RETURN_NOT_OK(
        BatchSizer(kSampleRows).MakeNext(morsel.range.end - begin, max_bytes, sample));
    return changes_most;
  }
  return false;
}

/// The parts of some morsels that are in `rows`.
std::vector<Morsel> ClipMorsels(std::span<const Morsel> morsels, RowRange rows) {
  std::vector<Morsel> clipped;
  for (const Morsel& morsel : morsels) {
    const RowRange range{std::max(morsel.range.begin, rows.begin),
                         std::min(morsel.range.end, rows.end)};
    if (range.size() > 0) clipped.push_back({morsel.row_group, range});
  }
  return clipped;
}

}  // namespace

Result<Patch> Patch::Make(Spool& spool, const std::vector<int64_t>& positions,
                          const arrow::ArrayVector& values) {
  Patch patch{positions.front(), positions.back()};
  arrow::ArrayVector arrays;
  for (int column = 0; column < std::ssize(values); ++column) {
    if (!values[column]) continue;
    patch.columns.push_back(column);
    arrays.push_back(values[column]);
  }
  arrays.push_back(std::make_shared<arrow::Int64Array>(std::ssize(positions),
                                                       arrow::Buffer::FromVector(positions)));
  ARROW_ASSIGN_OR_RAISE(patch.rows, spool.Put(BatchOf(std::move(arrays), std::ssize(positions))));
  return patch;
}

Status AddRowGroup(const Context& context, std::span<const Morsel> group,
                   std::span<const Patch> patches, const Spool* spool, FileFiller& filler) {
  const FileSettings& settings = filler.settings();
  const RowGroupScan& scan = *group[0].row_group;
  const int64_t rows = group.back().range.end;
  const int64_t bytes = scan.BytesOf(rows);
  const int64_t usual = settings.RowGroupBytes(context);
  int64_t sections = std::clamp<int64_t>((bytes + (usual / 2)) / usual, 1, std::ssize(group));
  if (sections > 1 && bytes <= 16 * context.window_bytes() &&
      scan.file().hidden.CountBetween(scan.first_row(), scan.first_row() + rows) == 0) {
    ARROW_ASSIGN_OR_RAISE(const bool changes_most,
                          SeemsToChangeMost(settings, group, patches, spool, usual));
    if (!changes_most) sections = 1;
  }

  // Columns are decoded one by one, so a job holds less than all of its rows, but patches twice.
  int64_t patch_bytes = bytes;
  for (const int column : settings.columns) patch_bytes -= scan.BytesOf(rows, column);
  const int64_t held = ((bytes / 2) + (patch_bytes * 2)) / sections;
  const int64_t max_bytes = std::min(
      context.window_bytes(),
      (3 * bytes / sections) + (context.window_bytes() / 2 / context.executor().threads()));
  for (; sections > 0; --sections) {
    const auto part = group.first(group.size() / sections);
    group = group.subspan(part.size());
    auto encode = [&context, &settings, patches, spool,
                   morsels = std::vector(part.begin(), part.end())](RowRange range) {
      return Section(settings, patches, ClipMorsels(morsels, range)).Encode(context, spool);
    };
    ARROW_RETURN_NOT_OK(filler.Add({part.front().range.begin, part.back().range.end}, held,
                                   max_bytes, std::move(encode)));
  }
  return Status::OK();
}

}  // namespace ebro
