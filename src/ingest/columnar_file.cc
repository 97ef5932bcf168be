#include "ingest/columnar_file.h"

#include <numeric>

#include <arrow/api.h>
#include <arrow/ipc/reader.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "datafile/column_reader.h"
#include "datafile/thrift_limits.h"
#include "protocol/arrow_types.h"

namespace ebro {
namespace {

using Reader = std::shared_ptr<arrow::RecordBatchReader>;

/// Decodes as a scan does, the columns in parallel.
class ParquetRows final : public arrow::RecordBatchReader {
 public:
  ParquetRows(const Context& context, FilePtr file, SchemaPtr schema)
      : context_(context), file_(std::move(file)), schema_(std::move(schema)) {}

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    const Status status = CatchAs(ErrorCode::kCorruptTable, [&] { return Next().Value(batch); });
    return Is(status, ErrorCode::kCorruptTable)
               ? MakeError(ErrorCode::kInvalidArgument, status.message())
               : status;
  }

 private:
  int64_t GetBatchBytes() const { return std::min<int64_t>(16 << 20, context_.window_bytes() / 4); }

  Result<BatchPtr> Next() {
    while (ranges_.empty()) {
      if (next_group_ == file_->footer().num_row_groups()) return nullptr;
      ARROW_RETURN_NOT_OK(Enter(next_group_++));
    }
    RowRange& range = ranges_.front();
    BatchPtr batch;
    ARROW_RETURN_NOT_OK(sizer_.MakeNext(range.size(), 2 * GetBatchBytes(), [&](int64_t row_count) {
      return ReadRange({range.begin, range.begin + row_count}).Value(&batch);
    }));
    for (const auto& column : columns_)
      column->Release({range.begin, range.begin + batch->num_rows()});
    range.begin += batch->num_rows();
    if (range.size() == 0) ranges_.pop_front();
    return batch;
  }

  Result<BatchPtr> ReadRange(RowRange range) const {
    const auto read = [&](size_t i) {
      return CatchAs(ErrorCode::kCorruptTable, [&]() -> Result<ArrayPtr> {
        ARROW_ASSIGN_OR_RAISE(ArrayPtr values, columns_[i]->Read({range}, StringLayout::kOffsets));
        ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*values)));
        return values;
      });
    };
    ARROW_ASSIGN_OR_RAISE(auto columns,
                          context_.Map<ArrayPtr>(columns_.size(), file_->size(), read));
    return arrow::RecordBatch::Make(schema_, range.size(), std::move(columns));
  }

  Status Enter(int group) {
    const int64_t rows = file_->footer().RowGroup(group)->num_rows();
    if (rows == 0) return Status::OK();
    columns_.clear();
    file_->cache_capacity() = context_.window_bytes() / 2;
    for (const FileField& field : file_->columns())
      columns_.push_back(MakeColumnReader(file_, group, field));
    ARROW_ASSIGN_OR_RAISE(const std::vector<double> bytes, RowBytesOf(columns_));
    const double row_bytes = std::accumulate(bytes.begin(), bytes.end(), 1.0);
    constexpr double kMaxRowCount = 1 << 16;
    const auto step =
        static_cast<int64_t>(std::clamp(GetBatchBytes() / row_bytes, 1.0, kMaxRowCount));
    ARROW_ASSIGN_OR_RAISE(const auto pieces,
                          CutIntoPieces(columns_, bytes, std::array{RowRange{0, rows}}, step));
    ranges_.assign(pieces.begin(), pieces.end());
    return Status::OK();
  }

  const Context& context_;
  const FilePtr file_;
  const SchemaPtr schema_;
  int next_group_ = 0;
  ColumnReaders columns_;
  std::deque<RowRange> ranges_;
  BatchSizer sizer_;
};

/// The schema with the file's own types; null if its writer's notes make another table of it.
SchemaPtr WithPlainTypes(const arrow::Schema& noted, const ParquetFile& file) {
  arrow::FieldVector fields = noted.fields();
  for (size_t i = 0; i < fields.size(); ++i)
    fields[i] = fields[i]->WithType(file.fields().at(i)->type());
  SchemaPtr plain = arrow::schema(std::move(fields));
  const SchemaPtr table = ToDeltaSchema(noted).ValueOr(nullptr);
  const SchemaPtr other = ToDeltaSchema(*plain).ValueOr(nullptr);
  return table && other && table->Equals(*other, /*check_metadata=*/true) ? plain : nullptr;
}

Result<Reader> OpenParquet(const Context& context,
                           const std::shared_ptr<arrow::io::RandomAccessFile>& source) {
  parquet::arrow::FileReaderBuilder builder;
  ARROW_ASSIGN_OR_RAISE(const int64_t size, source->GetSize());
  parquet::ReaderProperties reading = ThriftLimits(size);
  reading.enable_buffered_stream();
  parquet::ArrowReaderProperties typing(/*use_threads=*/false);
  typing.set_pre_buffer(false);
  typing.set_batch_size(1024);  // The size of a batch is known only once it is decoded.
  typing.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  ARROW_RETURN_NOT_OK(builder.Open(source, reading));
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr owner, builder.properties(typing)->Build());
  SchemaPtr noted;
  ARROW_RETURN_NOT_OK(owner->GetSchema(&noted));
  const FilePtr file = ParquetFile::Over("", source).ValueOr(nullptr);
  if (SchemaPtr plain = file ? WithPlainTypes(*noted, *file) : nullptr)
    return std::make_shared<ParquetRows>(context, file, std::move(plain));
  ARROW_ASSIGN_OR_RAISE(const Reader batches, owner->GetRecordBatchReader());
  return Reader(batches.get(), [both = std::pair(owner, batches)](const auto*) {});
}

}  // namespace

Result<Reader> OpenColumnar(const Context& context, const Input& input) {
  ARROW_ASSIGN_OR_RAISE(const auto file, input.OpenFile());
  if (input.kind == FileKind::kParquet) return OpenParquet(context, file);
  const arrow::ipc::IpcReadOptions options{.use_threads = false};
  ARROW_ASSIGN_OR_RAISE(const BufferPtr magic, file->ReadAt(0, 6));
  if (magic->ToString() != "ARROW1") {
    ARROW_ASSIGN_OR_RAISE(const auto stream, input.OpenStream());
    return arrow::ipc::RecordBatchStreamReader::Open(stream, options);
  }
  ARROW_ASSIGN_OR_RAISE(const auto batches, arrow::ipc::RecordBatchFileReader::Open(file, options));
  return arrow::RecordBatchReader::MakeFromIterator(
      arrow::MakeFunctionIterator([batches, next = 0]() mutable -> Result<BatchPtr> {
        return next < batches->num_record_batches() ? batches->ReadRecordBatch(next++) : BatchPtr();
      }),
      batches->schema());
}

}  // namespace ebro
