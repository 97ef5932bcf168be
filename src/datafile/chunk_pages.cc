#include "datafile/chunk_pages.h"

#include <algorithm>

#include <parquet/statistics.h>

#include "base/pages.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

bool IsEmptyPage(const ParquetFile& file, int64_t offset) {
  const auto found = ReadPageHeader(file, offset);
  return found.ok() && found->first.values == 0;
}

/// Unset if the index does not describe the chunk.
std::optional<ChunkPages> FromIndex(const ParquetFile& file, const parquet::OffsetIndex& index,
                                    int64_t start, int64_t rows) {
  const auto& locations = index.page_locations();
  if (locations.empty() || locations[0].first_row_index != 0 || locations[0].offset < start)
    return std::nullopt;
  ChunkPages pages;
  if (locations[0].offset > start) pages.dictionary = {start, locations[0].offset - start, 0, 0};
  for (size_t i = 0; i < locations.size(); ++i) {
    const int64_t end_row = i + 1 < locations.size() ? locations[i + 1].first_row_index : rows;
    if (end_row == locations[i].first_row_index && IsEmptyPage(file, locations[i].offset)) continue;
    if (end_row <= locations[i].first_row_index) return std::nullopt;
    pages.data.push_back({locations[i].offset, locations[i].compressed_page_size,
                          locations[i].first_row_index, end_row});
  }
  return pages;
}

/// Reads a page, and yields what is still to be decompressed.
Result<CompressedBlock> ReadStored(const ParquetFile& file, const PageLocation& location,
                                   Codec codec, Page& page) {
  ARROW_ASSIGN_OR_RAISE(Bytes stored, file.Read(location.offset, location.size, page.stored));
  const auto header = ConsumePageHeader(stored);
  if (!header || header->compressed_size > std::ssize(stored))
    return CorruptPage("its header is not valid");
  stored = stored.first(header->compressed_size);
  if (header->crc && *header->crc != ChecksumOf(stored)) {
    return CorruptPage("its checksum is wrong");
  }
  if (header->uncompressed_size > MostDecompressed(codec, header->compressed_size))
    return CorruptPage("it claims more bytes than it can hold");
  const size_t level_bytes = header->repetition_bytes + header->definition_bytes;
  const size_t size = header->uncompressed_size - level_bytes;
  const bool is_new = page.content.data() == nullptr;
  const CompressedBlock block{stored.subspan(level_bytes), {page.content.Reset(size), size}};
  if (is_new) MapAhead(block.out.data(), size);
  page.header = *header;
  page.repetition_levels = stored.first(header->repetition_bytes);
  page.definition_levels = stored.subspan(header->repetition_bytes, header->definition_bytes);
  page.values = block.out;
  return block;
}

/// In version 1, the levels are compressed with the values.
Status SplitOffLevels(Page& page, Bytes& levels, Encoding encoding) {
  if (encoding != Encoding::RLE) return CorruptPage("its levels have an obsolete encoding");
  const size_t prefixed = size_t{4} + Load<uint32_t>(page.values.data());
  if (prefixed > page.values.size()) return CorruptPage("its levels end early");
  levels = page.values.subspan(4, prefixed - 4);
  page.values = page.values.subspan(prefixed);
  return Status::OK();
}

}  // namespace

int64_t StartOf(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  return dictionary > 0 ? std::min(dictionary, chunk.data_page_offset()) : chunk.data_page_offset();
}

ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk) {
  constexpr int64_t kFar = INT64_MAX / 4;  // A damaged footer must not overflow the sum.
  const int64_t start = std::clamp<int64_t>(StartOf(chunk), 0, kFar);
  return {start,
          start + std::clamp<int64_t>(chunk.total_compressed_size(), 0, kFar) + kUsualHeaderBytes};
}

Result<std::pair<PageHeader, int64_t>> ReadPageHeader(const ParquetFile& file, int64_t offset) {
  // A header may hold whole values as statistics, so its size is found by trying.
  constexpr int64_t kLargestHeader = 16 << 20;
  ByteBuffer buffer;
  for (int64_t guess = kUsualHeaderBytes; guess <= kLargestHeader && offset >= 0; guess *= 16) {
    ARROW_ASSIGN_OR_RAISE(Bytes rest,
                          file.Read(offset, std::min(guess, file.size() - offset), buffer));
    if (const auto header = ConsumePageHeader(rest)) {
      return std::pair(*header, (rest.data() - buffer.data()) + header->compressed_size);
    }
  }
  return CorruptPage("its header is not valid");
}

Result<double> EstimateByteArrayBytes(const ParquetFile& file,
                                      const parquet::ColumnChunkMetaData& chunk) {
  const auto value_count = static_cast<double>(chunk.num_values());
  const double stored_bytes = std::max<double>(chunk.total_uncompressed_size(), 4 * value_count);
  if (!std::ranges::any_of(chunk.encodings(), UsesDictionary)) return stored_bytes;
  ARROW_ASSIGN_OR_RAISE(const auto first, ReadPageHeader(file, StartOf(chunk)));
  const double entry_bytes =
      static_cast<double>(first.first.uncompressed_size) / std::max(first.first.values, 1);
  const auto stats = chunk.encoded_statistics();
  const double null_count =
      stats && stats->has_null_count
          ? std::clamp<double>(stats->null_count, 0, std::max(value_count, 0.0))
          : 0;
  return std::max(stored_bytes, ((value_count - null_count) * entry_bytes) + (null_count * 4));
}

bool ChunkPages::UsesIndex(const parquet::ColumnChunkMetaData& chunk, int64_t rows) {
  // In a small chunk, the few headers are quicker to read, but they count values and not rows.
  constexpr int64_t kWorthAnIndex = 4096;
  return (rows > kWorthAnIndex || chunk.num_values() != rows) && StartOf(chunk) > 0 &&
         chunk.GetOffsetIndexLocation();
}

Result<ChunkPages> ChunkPages::Find(const ParquetFile& file,
                                    const parquet::ColumnChunkMetaData& chunk, int64_t rows) {
  int64_t offset = StartOf(chunk);
  if (UsesIndex(chunk, rows)) {
    ARROW_ASSIGN_OR_RAISE(const auto index, file.ReadOffsetIndex(chunk));
    if (auto pages = index ? FromIndex(file, *index, offset, rows) : std::nullopt)
      return std::move(*pages);
  }
  if (chunk.num_values() != rows) return CorruptPage("its chunk has other rows than its row group");
  ChunkPages pages;
  for (int64_t row = 0; row < rows;) {
    ARROW_ASSIGN_OR_RAISE(const auto found, ReadPageHeader(file, offset));
    const auto& [header, size] = found;
    if (header.type == PageType::DICTIONARY_PAGE) {
      if (pages.dictionary) return CorruptPage("its chunk has too few rows");
      pages.dictionary = {offset, size, 0, 0};
    } else if (header.is_data() && header.values > 0) {
      pages.data.push_back({offset, size, row, row + header.values});
      row += header.values;
    }
    offset += size;
  }
  return pages;
}

Status LoadPages(const ParquetFile& file, std::span<const PageLocation> locations, Codec codec,
                 const parquet::ColumnDescriptor& column, std::span<Page> pages) {
  std::vector<CompressedBlock> blocks;
  for (size_t i = 0; i < locations.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const CompressedBlock block,
                          ReadStored(file, locations[i], codec, pages[i]));
    if (!pages[i].header.values_compressed) {
      ARROW_RETURN_NOT_OK(Decompress(Codec::UNCOMPRESSED, {&block, 1}));
    } else if (!block.out.empty()) {
      blocks.push_back(block);
    }
  }
  ARROW_RETURN_NOT_OK(Decompress(codec, blocks));
  for (Page& page : pages.first(locations.size())) {
    if (page.header.type != PageType::DATA_PAGE) continue;
    if (column.max_repetition_level() > 0)
      ARROW_RETURN_NOT_OK(
          SplitOffLevels(page, page.repetition_levels, page.header.repetition_encoding));
    if (column.max_definition_level() > 0)
      ARROW_RETURN_NOT_OK(
          SplitOffLevels(page, page.definition_levels, page.header.definition_encoding));
  }
  return Status::OK();
}

}  // namespace ebro
