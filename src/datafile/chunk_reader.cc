#include "datafile/chunk_reader.h"

#include <algorithm>

#include <parquet/statistics.h>

#include "base/batch_budget.h"
#include "datafile/bit_packing.h"
#include "datafile/levels.h"
#include "datafile/simd.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

/// The part of a selection's list that falls in a page.
std::span<const uint32_t> ListedIn(const PageLocation& page, const RowList& rows, RowRange range) {
  return {std::ranges::lower_bound(rows, page.first_row - range.begin),
          std::ranges::lower_bound(rows, page.end_row - range.begin)};
}

std::vector<PageLocation> PagesWithRows(const ChunkPages& pages, const RowSelection& selection) {
  std::vector<PageLocation> wanted;
  for (auto page =
           std::ranges::upper_bound(pages.data, selection.range.begin, {}, &PageLocation::end_row);
       page != pages.data.end() && page->first_row < selection.range.end; ++page) {
    if (!selection.rows || !ListedIn(*page, *selection.rows, selection.range).empty())
      wanted.push_back(*page);
  }
  return wanted;
}

PageRows RowsIn(const PageLocation& page, const RowSelection& selection, ByteBuffer& scratch) {
  const int64_t shift = selection.range.begin - page.first_row;
  PageRows rows{std::max<int64_t>(shift, 0),
                std::min(selection.range.end, page.end_row) - page.first_row,
                page.end_row - page.first_row};
  const auto listed =
      ListedIn(page, selection.rows ? *selection.rows : selection.gaps, selection.range);
  std::span<uint32_t>& shifted = selection.rows ? rows.list : rows.gaps;
  shifted = {scratch.Reset<uint32_t>(listed.size()), listed.size()};
  std::ranges::transform(listed, shifted.begin(), [=](uint32_t row) { return row + shift; });
  if (selection.rows) rows.end = rows.list.back() + 1;
  return rows;
}

int64_t GetDictionarySize(const Dictionary& dictionary) {
  return dictionary.plain->size() + (dictionary.entries.size() * sizeof(Dictionary::Entry));
}

/// The picked indices of a dictionary-encoded page, in `scratch`.
Result<std::span<const uint32_t>> DecodeIndices(const Page& page, const Picks& picks,
                                                const Dictionary& dictionary, ByteBuffer& scratch) {
  if (page.values.empty()) return CorruptPage("its values are missing");
  auto* decoded = scratch.Reset<uint32_t>(picks.end);
  ARROW_RETURN_NOT_OK(DecodeHybrid(page.values.subspan(1), page.values[0], picks.end, decoded));
  for (size_t i = 0; i < picks.list.size(); ++i) decoded[i] = decoded[picks.list[i]];
  uint32_t* out = decoded + picks.begin;
  if (!picks.gaps.empty()) {
    picks.ForEachRun([&](size_t begin, size_t end) {
      std::memmove(std::exchange(out, out + (end - begin)), decoded + begin,
                   (end - begin) * sizeof *out);
    });
  }
  const std::span<const uint32_t> indices(decoded + (picks.list.empty() ? picks.begin : 0),
                                          picks.count());
  if (simd::MinMax(indices).second >= dictionary.size)
    return CorruptPage("an index is outside its dictionary");
  return indices;
}

}  // namespace

std::unique_ptr<ChunkReader> ChunkReader::Make(const FilePtr& file, int row_group,
                                               const FileField& leaf) {
  const parquet::ColumnDescriptor& column = *file->footer().schema()->Column(leaf.column_index);
  const auto group = file->footer().RowGroup(row_group);
  auto chunk = group->ColumnChunk(leaf.column_index);
  const auto is_ours = [](Encoding encoding) {
    // Writers list BIT_PACKED for levels that a column does not have.
    return UsesDictionary(encoding) || encoding == Encoding::PLAIN || encoding == Encoding::RLE ||
           encoding == Encoding::DELTA_BINARY_PACKED || encoding == Encoding::BIT_PACKED;
  };
  const bool has_rows = chunk->num_values() == group->num_rows() ||
                        (column.max_repetition_level() > 0 && file->keeps_rows_whole() &&
                         ChunkPages::UsesIndex(*chunk, group->num_rows()));
  const bool has_old_levels = column.max_definition_level() > 0 &&
                              std::ranges::contains(chunk->encodings(), Encoding::BIT_PACKED) &&
                              !std::ranges::contains(chunk->encodings(), Encoding::RLE);
  if (!has_rows || has_old_levels || !IsDecodable(column, *leaf.field->type()) ||
      !std::ranges::all_of(chunk->encodings(), is_ours) || chunk->crypto_metadata()) {
    return nullptr;
  }
  return std::unique_ptr<ChunkReader>(
      new ChunkReader(file, std::move(chunk), group->num_rows(), leaf));
}

ChunkReader::ChunkReader(FilePtr file, std::unique_ptr<parquet::ColumnChunkMetaData> chunk,
                         int64_t rows, const FileField& leaf)
    : file_(std::move(file)),
      chunk_(std::move(chunk)),
      column_(*file_->footer().schema()->Column(leaf.column_index)),
      type_(leaf.field->type()),
      rows_(rows) {}

ChunkReader::~ChunkReader() {
  if (cached_dictionary_) file_->cache_capacity() += GetDictionarySize(*cached_dictionary_);
}

Result<std::unique_ptr<ValueSink>> ChunkReader::Read(const RowSelection& selection,
                                                     StringLayout layout, const PickValues& pick) {
  ARROW_ASSIGN_OR_RAISE(const ChunkPages* pages, Pages());
  ARROW_ASSIGN_OR_RAISE(const double row_bytes, BytesPerRow());
  const auto expected = [&](double per_row, double most) {
    return static_cast<int64_t>(
        std::clamp(per_row * static_cast<double>(selection.size()), 0.0, most));
  };
  const double row_values = static_cast<double>(chunk_->num_values()) / static_cast<double>(rows_);
  // Views would be made of a whole dictionary, which a few rows are not worth.
  constexpr int64_t kSparse = 64;
  const bool is_sparse = selection.size() * kSparse < selection.range.size();
  auto sink = MakeValueSink(
      column_, type_, is_sparse ? StringLayout::kOffsets : layout,
      {expected(row_values, 4 << 20), expected(row_bytes - (4 * row_values), 64 << 20),
       /*has_exact_slots=*/column_.max_repetition_level() == 0});

  // The buffers serve every page, so they stay in the cache.
  ByteBuffer rows;
  ByteBuffer scratch;
  std::shared_ptr<const Dictionary> dictionary;
  const int64_t value_bytes = type_->byte_width() > 0 ? type_->byte_width() : 4;
  int64_t value_count = 0;
  std::array<Page, kMostBlocksAtOnce> loaded;
  const std::vector<PageLocation> wanted = PagesWithRows(*pages, selection);
  const size_t at_once = BlocksAtOnce(chunk_->compression());
  for (size_t first = 0; first < wanted.size(); first += at_once) {
    const auto locations =
        std::span(wanted).subspan(first, std::min(at_once, wanted.size() - first));
    ARROW_RETURN_NOT_OK(LoadPages(*file_, locations, chunk_->compression(), column_, loaded));
    for (size_t i = 0; i < locations.size(); ++i) {
      const PageRows page_rows = RowsIn(locations[i], selection, rows);
      Page& page = loaded[i];
      ARROW_RETURN_NOT_OK(CheckPageHeader(page.header, page_rows.all));
      ARROW_ASSIGN_OR_RAISE(Picks picks, pick(page, page_rows));
      if (picks.count() == 0) continue;
      ARROW_RETURN_NOT_OK(CheckBatchBytes((value_count += picks.count()) * value_bytes));
      if (!UsesDictionary(page.header.encoding)) {
        picks.is_whole_page = std::cmp_equal(page_rows.picks().count(), page_rows.all);
        ARROW_RETURN_NOT_OK(sink->Append(page.header.encoding, page.values, picks, page.content));
        continue;
      }
      if (!dictionary) ARROW_RETURN_NOT_OK(GetDictionary().Value(&dictionary));
      ARROW_ASSIGN_OR_RAISE(const auto indices, DecodeIndices(page, picks, *dictionary, scratch));
      ARROW_RETURN_NOT_OK(sink->Append(*dictionary, indices));
    }
  }
  return sink;
}

Status ChunkReader::Locate(std::span<const RowSelection> selections, ByteRanges& ranges) {
  const ByteRange whole = RangeOf(*chunk_);
  if (!ChunkPages::UsesIndex(*chunk_, rows_)) {
    ranges.push_back(whole);
    return Status::OK();
  }
  if (column_.physical_type() == parquet::Type::BYTE_ARRAY &&
      std::ranges::any_of(chunk_->encodings(), UsesDictionary))
    ranges.push_back({whole.begin, whole.begin + kUsualHeaderBytes});
  ARROW_ASSIGN_OR_RAISE(const ChunkPages* pages, Pages());
  const auto add = [&](const PageLocation& page) {
    if (page.offset < whole.end) ranges.push_back({page.offset, page.offset + page.size});
  };
  if (pages->dictionary && !selections.empty()) add(*pages->dictionary);
  for (const RowSelection& selection : selections)
    std::ranges::for_each(PagesWithRows(*pages, selection), add);
  return Status::OK();
}

Result<double> ChunkReader::BytesPerRow() {
  const auto per_row = [&](int64_t count) {
    return static_cast<double>(count) / static_cast<double>(rows_);
  };
  const double values = per_row(chunk_->num_values());
  if (column_.physical_type() != parquet::Type::BYTE_ARRAY)
    return values * std::max(type_->bit_width(), 1) / 8.0;
  ARROW_ASSIGN_OR_RAISE(const double* bytes, string_bytes_.Get([&]() -> Result<double> {
    ARROW_ASSIGN_OR_RAISE(const double estimate, EstimateByteArrayBytes(*file_, *chunk_));
    // A few long entries that are rarely used make that estimate far too high.
    constexpr double kLongValueBytes = 128;
    const double row_bytes = estimate / static_cast<double>(rows_);
    const bool is_doubtful = row_bytes > kLongValueBytes * values &&
                             row_bytes > 2 * per_row(chunk_->total_uncompressed_size());
    return is_doubtful ? SampleBytesPerRow() : row_bytes;
  }));
  return *bytes;
}

Result<std::vector<int64_t>> ChunkReader::PageStarts() {
  ARROW_ASSIGN_OR_RAISE(const ChunkPages* pages, Pages());
  std::vector<int64_t> starts;
  for (const PageLocation& page : pages->data) starts.push_back(page.first_row);
  return starts;
}

Result<const ChunkPages*> ChunkReader::Pages() {
  return pages_.Get([&] { return ChunkPages::Find(*file_, *chunk_, rows_); });
}

Result<Dictionary> ChunkReader::LoadDictionary() {
  ARROW_ASSIGN_OR_RAISE(const ChunkPages* pages, Pages());
  if (!pages->dictionary) return CorruptPage("its dictionary is missing");
  Page page;
  ARROW_RETURN_NOT_OK(
      LoadPages(*file_, {&*pages->dictionary, 1}, chunk_->compression(), column_, {&page, 1}));
  if (page.header.type != PageType::DICTIONARY_PAGE)
    return CorruptPage("its dictionary is missing");
  return Dictionary::Decode(column_, page.header.values, page.content);
}

// The dictionaries of a wide row group may be too large to keep. Each read then decodes its own.
Result<std::shared_ptr<const Dictionary>> ChunkReader::GetDictionary() {
  std::lock_guard lock(dictionary_mutex_);
  if (cached_dictionary_) return cached_dictionary_;
  ARROW_ASSIGN_OR_RAISE(Dictionary loaded, LoadDictionary());
  auto dictionary = std::make_shared<const Dictionary>(std::move(loaded));
  if (file_->cache_capacity() > 0) {
    file_->cache_capacity() -= GetDictionarySize(*dictionary);
    cached_dictionary_ = dictionary;
  }
  return dictionary;
}

/// From the entries that a few pages really use.
Result<double> ChunkReader::SampleBytesPerRow() {
  constexpr size_t kMaxPageCount = 4;
  ARROW_ASSIGN_OR_RAISE(const ChunkPages* pages, Pages());
  ARROW_ASSIGN_OR_RAISE(const Dictionary dictionary, LoadDictionary());
  Levels levels(column_);
  Page page;
  ByteBuffer scratch;
  double size_bytes = 0;
  int64_t row_count = 0;
  for (size_t i = 0; i < pages->data.size(); i += 1 + (pages->data.size() / kMaxPageCount)) {
    const PageLocation& location = pages->data[i];
    const int64_t page_row_count = location.end_row - location.first_row;
    ARROW_RETURN_NOT_OK(
        LoadPages(*file_, {&location, 1}, chunk_->compression(), column_, {&page, 1}));
    ARROW_RETURN_NOT_OK(CheckPageHeader(page.header, page_row_count));
    row_count += page_row_count;
    if (!UsesDictionary(page.header.encoding)) {
      size_bytes += static_cast<double>(page.values.size());
      continue;
    }
    size_bytes += 4.0 * page.header.values;
    ARROW_ASSIGN_OR_RAISE(const Picks picks,
                          levels.Load(page, {0, page_row_count, page_row_count}));
    if (picks.count() == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const auto indices, DecodeIndices(page, picks, dictionary, scratch));
    for (const uint32_t index : indices) size_bytes += dictionary.entries[index].length;
  }
  return size_bytes / static_cast<double>(std::max<int64_t>(row_count, 1));
}

Status ChunkReader::CheckPageHeader(const PageHeader& header, int64_t row_count) const {
  if (header.is_data() && header.values <= chunk_->num_values() &&
      (header.values == row_count || column_.max_repetition_level() > 0))
    return Status::OK();
  return CorruptPage("it is not the page that the index describes");
}

}  // namespace ebro
