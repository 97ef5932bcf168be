#include "datafile/chunk_copy.h"

#include <algorithm>
#include <cmath>

#include <arrow/array.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include "datafile/chunk_pages.h"
#include "datafile/column_reader.h"
#include "datafile/footer_statistics.h"
#include "datafile/simd.h"

namespace ebro {
namespace {

/// The chunk's data pages, at their offsets in its file; empty if they cannot be told.
Result<std::vector<EncodedPage>> FindPages(const ParquetFile& file,
                                           const parquet::ColumnChunkMetaData& stored, int leaf,
                                           int64_t rows) {
  const parquet::ColumnDescriptor& column = *file.footer().schema()->Column(leaf);
  std::vector<EncodedPage> pages;
  const auto add = [&](int64_t offset, int64_t size, int64_t first_row) {
    pages.push_back({offset, static_cast<int32_t>(size), first_row, 0, {.unknown = true}});
  };
  ARROW_ASSIGN_OR_RAISE(const auto offsets, file.ReadOffsetIndex(stored));
  if (!offsets) {
    if (column.max_repetition_level() > 0) return pages;
    ARROW_ASSIGN_OR_RAISE(const ChunkPages found, ChunkPages::Find(file, stored, rows));
    for (const PageLocation& page : found.data) add(page.offset, page.size, page.first_row);
    return pages;
  }
  for (const parquet::PageLocation& page : offsets->page_locations())
    add(page.offset, page.compressed_page_size, page.first_row_index);
  ARROW_ASSIGN_OR_RAISE(const auto bounds, file.ReadColumnIndex(stored, leaf));
  if (!bounds || !bounds->has_null_counts() || bounds->null_pages().size() != pages.size())
    return pages;
  for (size_t i = 0; i < pages.size(); ++i) {
    pages[i].nulls = bounds->null_counts()[i];
    pages[i].range = bounds->null_pages()[i] ? ValueRange()
                                             : DecodeRange(bounds->encoded_min_values()[i],
                                                           bounds->encoded_max_values()[i], column);
  }
  return pages;
}

/// Whether the same pages mean the same under both. Writers name the parts of lists and maps
/// differently, which readers ignore.
bool StoresAlike(const parquet::schema::Node& ours, const parquet::schema::Node& theirs,
                 int unnamed_depths = 0) {
  using parquet::schema::GroupNode, parquet::schema::PrimitiveNode;
  if (ours.node_type() != theirs.node_type() || ours.repetition() != theirs.repetition() ||
      !ours.logical_type()->Equals(*theirs.logical_type()) ||
      (unnamed_depths <= 0 &&
       (ours.name() != theirs.name() || ours.field_id() != theirs.field_id())))
    return false;
  if (ours.is_primitive()) {
    const auto stored = [](const PrimitiveNode& it) {
      return std::pair(it.physical_type(), it.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY
                                               ? it.type_length()
                                               : 0);
    };
    return stored(As<PrimitiveNode>(ours)) == stored(As<PrimitiveNode>(theirs));
  }
  const auto& group = As<GroupNode>(ours);
  const bool repeats = group.logical_type()->is_list() || group.logical_type()->is_map();
  bool alike = group.field_count() == As<GroupNode>(theirs).field_count();
  for (int i = 0; alike && i < group.field_count(); ++i)
    alike = StoresAlike(*group.field(i), *As<GroupNode>(theirs).field(i),
                        repeats ? 2 : unnamed_depths - 1);
  return alike;
}

/// In an obsolete layout, the name of a list's inner group makes it a struct.
int CountFields(const arrow::DataType& type) {
  int count = type.num_fields();
  for (const FieldPtr& field : type.fields()) count += CountFields(*field->type());
  return count;
}

/// Decoding is still several times as quick as encoding anew.
Result<bool> HasNaN(const FilePtr& file, int row_group, int leaf) {
  constexpr int64_t kPieceRows = 1 << 18;
  const FileField* field = nullptr;
  ARROW_RETURN_NOT_OK(file->library().manifest().GetColumnField(leaf, &field));
  const auto reader = MakeFlatReader(file, row_group, *field);
  const int64_t rows = file->footer().RowGroup(row_group)->num_rows();
  for (int64_t begin = 0; reader && begin < rows; begin += kPieceRows) {
    ARROW_ASSIGN_OR_RAISE(
        const ArrayPtr values,
        reader->Read({{begin, std::min(rows, begin + kPieceRows)}}, StringLayout::kOffsets));
    const auto has_nan = [&]<typename T>(T) {
      return std::isnan(
          simd::MinMax(std::span<const T>(values->data()->GetValues<T>(1), values->length()))
              .first);
    };
    if (values->type_id() == arrow::Type::FLOAT ? has_nan(0.F) : has_nan(0.)) return true;
  }
  return !reader;
}

Result<std::optional<EncodedChunk>> CopyChunk(const FilePtr& file, int row_group, int leaf,
                                              const FileFormat& format) {
  const parquet::ColumnDescriptor& column = *file->footer().schema()->Column(leaf);
  const bool repeats = column.max_repetition_level() > 0;
  const auto group = file->footer().RowGroup(row_group);
  const auto stored = group->ColumnChunk(leaf);
  EncodedChunk chunk{.levels = stored->num_values(),
                     .uncompressed_size = stored->total_uncompressed_size()};
  for (const parquet::PageEncodingStats& pages : stored->encoding_stats()) {
    if (pages.page_type != PageType::DICTIONARY_PAGE)
      chunk.pages_by_encoding[pages.encoding] += pages.count;
  }
  if (chunk.pages_by_encoding.empty() || stored->crypto_metadata() ||
      (format.insists_on_codec && stored->compression() != format.codec) ||
      (!format.allow_deltas && chunk.pages_by_encoding.contains(Encoding::DELTA_BINARY_PACKED)) ||
      (repeats && !file->keeps_rows_whole()) || !TakeStatistics(*stored, column, chunk)) {
    return std::nullopt;
  }

  ARROW_ASSIGN_OR_RAISE(chunk.pages, FindPages(*file, *stored, leaf, group->num_rows()));
  const int64_t start = StartOf(*stored);
  if (chunk.pages.empty() || chunk.pages.front().offset < start ||
      chunk.pages.back().offset + chunk.pages.back().size !=
          start + stored->total_compressed_size()) {
    return std::nullopt;
  }
  if (MayHideNaN(*file, column) && repeats) {
    chunk.range = {.unknown = true};  // The log has no bounds for what is in a list.
    for (EncodedPage& page : chunk.pages) page.range = chunk.range;
  } else if (MayHideNaN(*file, column)) {
    ARROW_ASSIGN_OR_RAISE(const bool has_nan, HasNaN(file, row_group, leaf));
    if (has_nan) return std::nullopt;
  }
  const int64_t data_start = chunk.pages.front().offset;
  for (EncodedPage& page : chunk.pages) page.offset -= data_start;
  chunk.stored = {file, start, data_start, start + stored->total_compressed_size(),
                  stored->compression()};
  return chunk;
}

}  // namespace

Result<std::vector<EncodedChunk>> CopyColumn(const FilePtr& file, int row_group,
                                             const FileField& column, const FileFormat& format,
                                             int field) {
  return file->Guarded([&]() -> Result<std::vector<EncodedChunk>> {
    const FileField* first = &column;
    while (!first->is_leaf() && !first->children.empty()) first = &first->children.front();
    std::vector<EncodedChunk> chunks;
    if (!first->is_leaf() || file->has_julian_dates() ||
        !StoresAlike(*format.parquet_schema->group_node()->field(field),
                     *file->footer().schema()->GetColumnRoot(first->column_index)) ||
        CountFields(*column.field->type()) != CountFields(*format.schema->field(field)->type())) {
      return chunks;
    }
    for (int i = 0; i < CountLeaves(*format.schema->field(field)->type()); ++i) {
      ARROW_ASSIGN_OR_RAISE(auto chunk,
                            CopyChunk(file, row_group, first->column_index + i, format));
      if (!chunk) return std::vector<EncodedChunk>();
      chunks.push_back(std::move(*chunk));
    }
    return chunks;
  });
}

}  // namespace ebro
