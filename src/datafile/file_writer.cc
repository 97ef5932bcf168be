#include "datafile/file_writer.h"

#include <arrow/io/memory.h>
#include <parquet/file_writer.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include "datafile/parquet_file.h"
#include "datafile/value_sinks.h"

namespace ebro {
namespace {

constexpr size_t kGatheredBytes = 64 << 10;
constexpr int64_t kLongestBound = 64;

template <typename T>
std::string BytesOf(T value, size_t size = sizeof(T)) {
  return {reinterpret_cast<const char*>(&value), size};
}

std::optional<std::string> EncodeBound(const ValueRange::Value& value, bool is_max,
                                       const parquet::ColumnDescriptor& column) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (std::ssize(*text) <= kLongestBound) return *text;
    return is_max ? ShortUpperBound(*text, kLongestBound) : ShortLowerBound(*text, kLongestBound);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    const double zero = is_max ? 0.0 : -0.0;  // As the format asks, since the two compare equal.
    const double bound = *real == 0 ? zero : *real;
    return column.physical_type() == parquet::Type::FLOAT ? BytesOf(static_cast<float>(bound))
                                                          : BytesOf(bound);
  }
  std::string bytes = BytesOf(std::get<__int128>(value), WidthOf(column));
  if (column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) std::ranges::reverse(bytes);
  return bytes;
}

parquet::EncodedStatistics ToStatistics(const ValueRange& range, int64_t nulls,
                                        const parquet::ColumnDescriptor& column,
                                        bool has_exact_text = true) {
  parquet::EncodedStatistics stats;
  stats.set_null_count(nulls);
  stats.set_is_signed(column.sort_order() == parquet::SortOrder::SIGNED);
  stats.all_null_value = range.empty && !range.unknown;
  if (!range.usable()) return stats;
  const auto min = EncodeBound(range.min, false, column);
  const auto max = EncodeBound(range.max, true, column);
  if (!min || !max) return stats;
  stats.set_min(*min).set_max(*max);
  const bool is_text = std::holds_alternative<std::string>(range.min);
  stats.is_min_value_exact =
      !is_text || (has_exact_text && *min == std::get<std::string>(range.min));
  stats.is_max_value_exact =
      !is_text || (has_exact_text && *max == std::get<std::string>(range.max));
  return stats;
}

/// Collects the end of the file, and tells libparquet the true positions in it.
class Tail final : public arrow::io::OutputStream {
 public:
  Tail(ByteBuffer& bytes, int64_t& position) : bytes_(bytes), position_(position) {}

  Status Write(const void* data, int64_t size) override {
    bytes_.Append({static_cast<const uint8_t*>(data), static_cast<size_t>(size)});
    position_ += size;
    return Status::OK();
  }
  Result<int64_t> Tell() const override { return position_; }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  ByteBuffer& bytes_;
  int64_t& position_;
};

}  // namespace

FileWriter::FileWriter(std::shared_ptr<const FileFormat> format, Output output)
    : format_(std::move(format)),
      output_(std::move(output)),
      properties_(FileFormat::FooterProperties(format_->codec)),
      footer_(parquet::FileMetaDataBuilder::Make(format_->parquet_schema.get(), properties_)),
      index_(parquet::PageIndexBuilder::Make(format_->parquet_schema.get())),
      size_(sizeof parquet::kParquetMagic) {
  pending_.Append(parquet::kParquetMagic);
}

Status FileWriter::Flush() {
  if (pending_.size() > 0) ARROW_RETURN_NOT_OK(output_(AsText(pending_.bytes())));
  pending_.Reset(0);
  return Status::OK();
}

Status FileWriter::Write(Bytes bytes) {
  size_ += std::ssize(bytes);
  if (pending_.size() + bytes.size() > kGatheredBytes) ARROW_RETURN_NOT_OK(Flush());
  if (bytes.size() > kGatheredBytes) return output_(AsText(bytes));
  pending_.Append(bytes);
  return Status::OK();
}

Status FileWriter::Copy(const ParquetFile& file, int64_t begin, int64_t end) {
  constexpr int64_t kPieceBytes = 1 << 20;
  ByteBuffer buffer;
  for (; begin < end; begin += kPieceBytes) {
    ARROW_ASSIGN_OR_RAISE(const Bytes piece, file.Guarded([&] {
      return file.Read(begin, std::min(kPieceBytes, end - begin), buffer);
    }));
    ARROW_RETURN_NOT_OK(Write(piece));
  }
  return Status::OK();
}

Status FileWriter::AppendChunk(const EncodedChunk& chunk, int leaf,
                               parquet::ColumnChunkMetaDataBuilder& metadata) {
  const int64_t start = size_;
  const auto& stored = chunk.stored;
  ARROW_RETURN_NOT_OK(stored ? Copy(*stored->file, stored->start, stored->data_start)
                             : Write(chunk.dictionary_page.bytes()));
  const int64_t data_start = size_;
  ARROW_RETURN_NOT_OK(stored ? Copy(*stored->file, stored->data_start, stored->end)
                             : Write(chunk.data_pages.bytes()));

  const parquet::ColumnDescriptor& column = *metadata.descr();
  parquet::ColumnIndexBuilder& bounds = *index_->GetColumnIndexBuilder(leaf);
  parquet::OffsetIndexBuilder& offsets = *index_->GetOffsetIndexBuilder(leaf);
  for (const EncodedPage& page : chunk.pages) {
    bounds.AddPage(ToStatistics(page.range, page.nulls, column), {});
    offsets.AddPage(page.offset, page.size, page.first_row);
  }
  bounds.Finish();
  offsets.Finish(data_start);

  const bool has_dictionary = data_start > start;
  std::map<Encoding, int32_t> dictionary_pages;
  if (has_dictionary) dictionary_pages[Encoding::PLAIN] = 1;
  metadata.SetStatistics(ToStatistics(chunk.range, chunk.nulls, column, chunk.has_exact_text));
  metadata.Finish(chunk.levels, has_dictionary ? start : 0, -1, data_start, size_ - start,
                  chunk.uncompressed_size, has_dictionary,
                  has_dictionary && chunk.pages_by_encoding.size() > 1, dictionary_pages,
                  chunk.pages_by_encoding);
  return Status::OK();
}

Status FileWriter::Append(const EncodedRowGroup& group) {
  parquet::RowGroupMetaDataBuilder& metadata = *footer_->AppendRowGroup();
  metadata.set_num_rows(group.rows);
  index_->AppendRowGroup();
  int64_t uncompressed_size = 0;
  for (int leaf = 0; leaf < std::ssize(group.chunks); ++leaf) {
    const EncodedChunk& chunk = group.chunks[leaf];
    // libparquet takes a chunk's codec from the properties, as they are when the chunk starts.
    if (const Codec codec = chunk.stored ? chunk.stored->codec : format_->codec;
        codec != properties_->default_column_properties().compression()) {
      *properties_ = *FileFormat::FooterProperties(codec);
    }
    ARROW_RETURN_NOT_OK(AppendChunk(chunk, leaf, *metadata.NextColumnChunk()));
    uncompressed_size += chunk.uncompressed_size;
    constexpr int64_t kBytesPerChunk = 2048;
    constexpr int64_t kBytesPerPage = 128;
    metadata_bytes_ += kBytesPerChunk + (kBytesPerPage * std::ssize(chunk.pages));
  }
  metadata.Finish(uncompressed_size, row_groups_++);
  return Status::OK();
}

Status FileWriter::Finish() {
  Tail tail(pending_, size_);
  index_->Finish();
  const auto [column_indexes, offset_indexes] = index_->WriteTo(&tail);
  footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, column_indexes);
  footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, offset_indexes);
  parquet::WriteFileMetaData(*footer_->Finish(), &tail);
  return Flush();
}

}  // namespace ebro
