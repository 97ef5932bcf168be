#include "datafile/row_group_encoder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include <arrow/api.h>
#include <parquet/arrow/schema.h>

#include "datafile/bit_packing.h"
#include "datafile/physical.h"
#include "datafile/shredder.h"
#include "datafile/value_encoders.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

// A page is the least that a lookup must decompress, and should fit the processor's own cache.
constexpr int64_t kMostPageRows = 16'384;
constexpr int64_t kTargetPageBytes = 512 << 10;

class ChunkEncoder {
 public:
  ChunkEncoder(const FileFormat& format, int leaf, int64_t rows, EncodedChunk& chunk)
      : format_(format),
        column_(*format.parquet_schema->Column(leaf)),
        values_(MakeValueEncoder(column_, rows, format.allow_deltas)),
        chunk_(chunk) {}

  Status AddPage(const LeafRows& leaf, int64_t rows) {
    PageHeader header{.type = format_.page_type,
                      .values = static_cast<int32_t>(leaf.level_count()),
                      .nulls = static_cast<int32_t>(leaf.level_count() - leaf.values->length()),
                      .rows = static_cast<int32_t>(rows)};
    content_.Reset(0);
    const int32_t repetition_bytes =
        AppendLevels(leaf, leaf.repetition_levels, column_.max_repetition_level());
    const int32_t definition_bytes =
        AppendLevels(leaf, leaf.definition_levels, column_.max_definition_level());
    if (header.type == PageType::DATA_PAGE_V2) {
      header.repetition_bytes = repetition_bytes;
      header.definition_bytes = definition_bytes;
    }
    ValueEncoder::Page page;
    if (leaf.values->length() > 0)
      page = values_->Encode(ToPhysical(leaf.values, column_), content_);
    header.encoding = page.encoding;

    const auto offset = static_cast<int64_t>(chunk_.data_pages.size());
    ARROW_RETURN_NOT_OK(AppendPage(header, content_.bytes(), chunk_.data_pages));
    ++chunk_.pages_by_encoding[page.encoding];
    chunk_.levels += header.values;
    chunk_.nulls += header.nulls;
    chunk_.range.Include(page.range);
    chunk_.pages.push_back({offset, static_cast<int32_t>(chunk_.data_pages.size() - offset), rows_,
                            header.nulls, std::move(page.range)});
    rows_ += rows;
    return Status::OK();
  }

  /// Makes room for the rest, judged by what there is, so that it is not copied as it grows.
  void ExpectRows(int64_t rows, int64_t max_bytes) {
    chunk_.data_pages.Reserve(
        std::min<int64_t>(max_bytes, chunk_.data_pages.size() * rows / rows_));
  }

  Status Finish() {
    const auto [plain, size] = values_->dictionary();
    if (size == 0) return Status::OK();
    return AppendPage({.type = PageType::DICTIONARY_PAGE, .values = size}, plain,
                      chunk_.dictionary_page);
  }

 private:
  /// Yields how many bytes the levels take.
  int32_t AppendLevels(const LeafRows& leaf, std::span<const uint32_t> levels, unsigned most) {
    if (most == 0) return 0;
    const size_t prefix = format_.page_type == PageType::DATA_PAGE ? sizeof(int32_t) : 0;
    content_.Extend(prefix);
    const size_t start = content_.size();
    if (leaf.flat) {
      EncodeHybridBits(leaf.flat->null_bitmap_data(), leaf.flat->offset(), leaf.flat->length(),
                       content_);
    } else {
      EncodeHybrid(levels, std::bit_width(most), content_);
    }
    const auto size = static_cast<int32_t>(content_.size() - start);
    if (prefix > 0) Store(content_.data() + start - prefix, size);
    return size;
  }

  /// Each step of effort must pay on a sample of the page: compressing must save a tenth, and
  /// searching for matches a quarter of what is left.
  Result<Effort> ChooseEffort(Bytes page, bool is_text) {
    // Text repeats itself at greater distances than numbers do.
    const size_t sample_size = is_text ? 32 << 10 : 4 << 10;
    if (page.size() <= 2 * sample_size || format_.codec != Codec::ZSTD) return Effort::kNormal;
    const Bytes sample = page.subspan(page.size() / 2, sample_size);
    const auto size_at = [&](Effort effort) -> Result<size_t> {
      stored_.Reset(0);
      ARROW_RETURN_NOT_OK(Compress(format_.codec, effort, sample, stored_));
      return stored_.size();
    };
    ARROW_ASSIGN_OR_RAISE(const size_t normal, size_at(Effort::kNormal));
    if (normal * 10 > sample_size * 9) return Effort::kLeast;
    if (is_text && normal * 2 < sample_size) return Effort::kNormal;
    ARROW_ASSIGN_OR_RAISE(const size_t without, size_at(Effort::kNoMatches));
    return normal * 4 > without * 3 ? Effort::kNoMatches : Effort::kNormal;
  }

  Status AppendPage(PageHeader header, Bytes content, ByteBuffer& out) {
    const size_t levels = header.repetition_bytes + header.definition_bytes;
    constexpr int kPagesBetweenTrials = 8;
    if (chunk_.pages.size() % kPagesBetweenTrials == 0 || !header.is_data() ||
        header.encoding != encoding_) {
      const bool is_text = column_.physical_type() == parquet::Type::BYTE_ARRAY &&
                           header.encoding == Encoding::PLAIN;
      ARROW_RETURN_NOT_OK(ChooseEffort(content.subspan(levels), is_text).Value(&effort_));
      encoding_ = header.encoding;
    }
    stored_.Reset(0);
    stored_.Append(content.first(levels));
    ARROW_RETURN_NOT_OK(Compress(format_.codec, effort_, content.subspan(levels), stored_));
    if (std::max(content.size(), stored_.size()) > INT32_MAX - 64) {
      return Error(ErrorCode::kInvalidArgument,
                   "'{}' has values too large for a Parquet page, which holds 2 GiB",
                   column_.name());
    }
    header.uncompressed_size = static_cast<int32_t>(content.size());
    header.compressed_size = static_cast<int32_t>(stored_.size());
    const size_t start = out.size();
    AppendPageHeader(header, stored_.bytes(), out);
    chunk_.uncompressed_size += static_cast<int64_t>(out.size() - start + content.size());
    out.Append(stored_.bytes());
    return Status::OK();
  }

  const FileFormat& format_;
  const parquet::ColumnDescriptor& column_;
  std::unique_ptr<ValueEncoder> values_;
  EncodedChunk& chunk_;

  int64_t rows_ = 0;
  Effort effort_ = Effort::kNormal;
  Encoding encoding_ = Encoding::PLAIN;  // That the effort was chosen for.
  ByteBuffer content_;
  ByteBuffer stored_;
};

/// Adds the nulls of each list, map and variant within a field to the chunk of its first leaf.
Status CountOuterNulls(const arrow::DataType& type, const ArrayPtr& values,
                       std::span<EncodedChunk> chunks) {
  if (!IsStruct(type)) {
    if (is_nested(type.id()))
      chunks[0].outer_nulls = chunks[0].outer_nulls.value_or(0) + values->null_count();
    return Status::OK();
  }
  for (const FieldPtr& field : type.fields()) {
    if (is_nested(field->type()->id())) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr child,
                            arrow::FieldRef(field->name()).GetOneFlattened(*values));
      ARROW_RETURN_NOT_OK(CountOuterNulls(*field->type(), child, chunks));
    }
    chunks = chunks.subspan(CountLeaves(*field->type()));
  }
  return Status::OK();
}

Result<Codec> CodecOf(const Properties& properties) {
  static const std::map<std::string, Codec> codecs = {{"", Codec::ZSTD},
                                                      {"zstd", Codec::ZSTD},
                                                      {"snappy", Codec::SNAPPY},
                                                      {"gzip", Codec::GZIP},
                                                      {"lz4_raw", Codec::LZ4},
                                                      {"lz4", Codec::LZ4_HADOOP},
                                                      {"none", Codec::UNCOMPRESSED},
                                                      {"uncompressed", Codec::UNCOMPRESSED}};
  const std::string name = ChoiceProperty(properties, property::kCodec);
  if (codecs.contains(name)) return codecs.at(name);
  return Error(ErrorCode::kUnsupportedFeature, "Ebro cannot write the codec '{}' that {} asks for",
               name, property::kCodec);
}

}  // namespace

int CountLeaves(const arrow::DataType& type) {
  int leaves = arrow::is_nested(type.id()) ? 0 : 1;
  for (const FieldPtr& field : type.fields()) leaves += CountLeaves(*field->type());
  return leaves;
}

Result<std::shared_ptr<const FileFormat>> FileFormat::Make(SchemaPtr schema,
                                                           const Properties& properties) {
  auto format = std::make_shared<FileFormat>();
  ARROW_ASSIGN_OR_RAISE(format->codec, CodecOf(properties));
  const std::string version = ChoiceProperty(properties, property::kFormatVersion);
  format->allow_deltas = version != "1.0.0";
  if (version.starts_with("2.")) format->page_type = PageType::DATA_PAGE_V2;
  format->insists_on_codec = TextProperty(properties, property::kCodec).has_value();
  ARROW_RETURN_NOT_OK(parquet::arrow::ToParquetSchema(
      schema.get(), *FooterProperties(format->codec), &format->parquet_schema));
  int leaves = 0;
  for (const FieldPtr& field : schema->fields())
    format->first_leaves.push_back(std::exchange(leaves, leaves + CountLeaves(*field->type())));
  format->schema = std::move(schema);
  return format;
}

std::shared_ptr<parquet::WriterProperties> FileFormat::FooterProperties(Codec codec) {
  return parquet::WriterProperties::Builder()
      .created_by(std::string(kCreatedBy) + EBRO_VERSION)
      ->compression(codec)
      ->enable_store_decimal_as_integer()
      ->build();
}

Result<std::vector<EncodedChunk>> EncodeColumn(const FileFormat& format, int field,
                                               const arrow::ChunkedArray& values) {
  const arrow::Field& column = *format.schema->field(field);
  const int64_t rows = values.length();
  std::vector<EncodedChunk> chunks(CountLeaves(*column.type()));
  std::vector<ChunkEncoder> leaves;
  for (EncodedChunk& chunk : chunks)
    leaves.emplace_back(format, format.first_leaves[field] + leaves.size(), rows, chunk);

  // Powers of two make the pages of all columns start together, so a reader can split there.
  const int64_t bytes = SizeOf(values);
  const auto fitting = static_cast<uint64_t>(rows * kTargetPageBytes / std::max<int64_t>(1, bytes));
  const auto page_rows =
      static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(fitting, 1, kMostPageRows)));
  for (int64_t row = 0, row_count = 0; row < rows; row += row_count) {
    // Rows that are much longer than the average get smaller pages.
    row_count = row % page_rows == 0 ? page_rows : row & -row;
    auto slice = values.Slice(row, row_count);
    while (row_count > 1 && SizeOf(*slice) > 4 * kTargetPageBytes)
      slice = slice->Slice(0, row_count /= 2);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr page, Join(slice->chunks()));
    auto leaf = leaves.begin();
    ARROW_RETURN_NOT_OK(Shred(column, page, [&](const LeafRows& part) {
      return (leaf++)->AddPage(part, page->length());
    }));
    ARROW_RETURN_NOT_OK(CountOuterNulls(*column.type(), page, chunks));
    if (row > 0 || rows <= page_rows) continue;
    for (ChunkEncoder& encoder : leaves) encoder.ExpectRows(rows, bytes);
  }
  for (ChunkEncoder& encoder : leaves) ARROW_RETURN_NOT_OK(encoder.Finish());
  return chunks;
}

Result<EncodedRowGroup> AssembleRowGroup(const Context& context, const FileFormat& format,
                                         int64_t rows, const std::vector<int64_t>& field_bytes,
                                         const ColumnSource& source) {
  // With the largest first, the threads finish together.
  std::vector<int> order(field_bytes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int field) { return field_bytes[field]; });
  EncodedRowGroup group{rows, std::vector<EncodedChunk>(format.parquet_schema->num_columns())};
  const int64_t bytes = std::reduce(field_bytes.begin(), field_bytes.end());
  ARROW_RETURN_NOT_OK(context.ForEach(order.size(), bytes, [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(std::vector<EncodedChunk> chunks, source(order[i]));
    std::ranges::move(chunks, group.chunks.begin() + format.first_leaves[order[i]]);
    return Status::OK();
  }));
  return group;
}

Result<EncodedRowGroup> EncodeRowGroup(const Context& context, const FileFormat& format,
                                       arrow::RecordBatchVector batches) {
  arrow::ChunkedArrayVector columns;
  std::vector<int64_t> bytes;
  for (const FieldPtr& field : format.schema->fields()) {
    arrow::ArrayVector pieces;
    for (const BatchPtr& batch : batches) pieces.push_back(batch->GetColumnByName(field->name()));
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(pieces)));
    bytes.push_back(SizeOf(*columns.back()));
  }
  batches.clear();  // So that each column's memory goes as soon as it is encoded.
  return AssembleRowGroup(context, format, columns[0]->length(), bytes, [&](int field) {
    return EncodeColumn(format, field, *std::exchange(columns[field], nullptr));
  });
}

}  // namespace ebro
