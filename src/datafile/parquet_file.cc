#include "datafile/parquet_file.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <parquet/file_reader.h>

#include "datafile/row_group_encoder.h"
#include "datafile/thrift_limits.h"

namespace ebro {
namespace {

/// Up to this size, one read of the whole file beats several of its parts.
constexpr int64_t kSmallFileBytes = 128 << 10;
constexpr int64_t kSmallRemoteFileBytes = 4 << 20;

/// Enough for the usual footer, with the page indexes before it.
constexpr int64_t kRemoteTailBytes = 256 << 10;

constexpr int64_t kMaxLibraryBatchRows = 16'384;

/// An object as libparquet wants it. It reads only by position.
class ObjectFile final : public arrow::io::RandomAccessFile {
 public:
  explicit ObjectFile(std::shared_ptr<ObjectReader> object) : object_(std::move(object)) {}

  Result<int64_t> GetSize() override { return object_->size(); }

  Result<int64_t> ReadAt(int64_t position, int64_t length, void* out) override {
    length = Available(position, length);
    ARROW_RETURN_NOT_OK(
        object_->ReadAt(position, {static_cast<uint8_t*>(out), static_cast<size_t>(length)}));
    return length;
  }

  Result<BufferPtr> ReadAt(int64_t position, int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, arrow::AllocateBuffer(Available(position, length)));
    ARROW_RETURN_NOT_OK(ReadAt(position, length, buffer->mutable_data()));
    return buffer;
  }

  Result<int64_t> Read(int64_t /*length*/, void* /*out*/) override { return NoCursor(); }
  Result<BufferPtr> Read(int64_t /*length*/) override { return NoCursor(); }
  Status Seek(int64_t /*position*/) override { return NoCursor(); }
  Result<int64_t> Tell() const override { return NoCursor(); }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  static Status NoCursor() { return Error(ErrorCode::kInternal, "an object is read by position"); }
  int64_t Available(int64_t position, int64_t length) const {
    return std::max<int64_t>(0, std::min(length, object_->size() - position));
  }

  std::shared_ptr<ObjectReader> object_;
};

}  // namespace

Result<FilePtr> ParquetFile::Open(const Location& table, const std::string& path,
                                  int64_t size_hint) {
  FilePtr file(new ParquetFile());
  file->path_ = path;
  ARROW_RETURN_NOT_OK(file->Attach(table, size_hint));
  const Status status = file->Guarded([&] { return file->Load(); });
  // A remote store takes the log's word for where the footer is, and some writers got that wrong.
  if (Is(status, ErrorCode::kCorruptTable) && table.is_remote() && size_hint > 0)
    return Open(table, path, 0);
  ARROW_RETURN_NOT_OK(status);
  return file;
}

Result<FilePtr> ParquetFile::Over(const std::string& path,
                                  std::shared_ptr<arrow::io::RandomAccessFile> source) {
  FilePtr file(new ParquetFile());
  file->path_ = path;
  ARROW_ASSIGN_OR_RAISE(file->size_, source->GetSize());
  file->source_ = std::move(source);
  ARROW_RETURN_NOT_OK(file->Guarded([&] { return file->Load(); }));
  return file;
}

Result<FilePtr> ParquetFile::InMemory(const std::string& path, std::string bytes) {
  return Over(
      path, std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes))));
}

Status ParquetFile::Attach(const Location& table, int64_t size_hint) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<ObjectReader> object, table.store().Open(path_, size_hint));
  size_ = object->size();
  is_small_ = size_ <= (table.is_remote() ? kSmallRemoteFileBytes : kSmallFileBytes);
  if (table.is_remote() && !is_small_) {
    object = prefetcher_ = std::make_shared<Prefetcher>(std::move(object), table.requests());
    tail_ = Fetch({{size_ - kRemoteTailBytes, size_}});
  }
  source_ = std::make_shared<ObjectFile>(std::move(object));
  return Status::OK();
}

// The store's failures and our own carry a code. Others are libparquet's word for damage.
Status ParquetFile::Blame(const Status& failure) const {
  if (failure.IsCapacityError()) return Annotate(failure, path_);
  if (failure.message().contains("thrift: std::bad_alloc"))
    return Error(ErrorCode::kOutOfMemory, "{}: out of memory", path_);
  const bool is_damage = !failure.detail() && (failure.IsIOError() || failure.IsInvalid());
  return Error(is_damage ? ErrorCode::kCorruptTable : CodeOf(failure), "{}: {}", path_,
               failure.message());
}

Status ParquetFile::Load() {
  if (is_small_) {
    ARROW_ASSIGN_OR_RAISE(BufferPtr whole, source_->ReadAt(0, size_));
    source_ = std::make_shared<arrow::io::BufferReader>(std::move(whole));
  }
  ARROW_ASSIGN_OR_RAISE(footer_, Footer::Read(*source_, size_));
  ARROW_ASSIGN_OR_RAISE(library_, MakeLibraryReader(kMaxLibraryBatchRows));
  for (const FileField& column : columns()) fields_.push_back(column.field);
  return Status::OK();
}

Result<std::unique_ptr<parquet::arrow::FileReader>> ParquetFile::MakeLibraryReader(
    int64_t batch_row_count) const {
  parquet::ReaderProperties reading;
  reading.enable_buffered_stream();
  reading.set_buffer_size(256 << 10);
  reading.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties typing(/*use_threads=*/false);
  typing.set_pre_buffer(false);
  typing.set_batch_size(batch_row_count);
  typing.set_arrow_extensions_enabled(false);
  typing.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  return parquet::arrow::FileReader::Make(
      arrow::default_memory_pool(),
      parquet::ParquetFileReader::Open(source_, reading, footer_->metadata), typing);
}

// libparquet has one batch size for each reader of a file, so there is a reader for each of a few.
Result<parquet::arrow::FileReader*> ParquetFile::GetLibraryReader(int64_t max_row_count) const {
  if (max_row_count >= kMaxLibraryBatchRows) return library_.get();
  constexpr std::array<int64_t, 4> kRowCounts = {1024, 128, 16, 1};
  size_t index = 0;
  while (kRowCounts[index] > std::max<int64_t>(max_row_count, 1)) ++index;
  ARROW_ASSIGN_OR_RAISE(const auto* reader, small_batch_readers_[index].Get([&] {
    return MakeLibraryReader(kRowCounts[index]);
  }));
  return reader->get();
}

bool ParquetFile::keeps_rows_whole() const {
  constexpr std::array<std::pair<std::string_view, int>, 5> kSince = {
      {{kCreatedBy, 0},
       {"parquet-mr version ", 1},
       {"parquet-cpp-arrow version ", 12},
       {"parquet-rs version ", 41},
       {"delta-rs version py-", 1}}};
  return std::ranges::any_of(kSince, [&](const auto& since) {
    std::string_view writer = footer().created_by();
    int major = 0;
    return absl::ConsumePrefix(&writer, since.first) &&
           absl::SimpleAtoi(writer.substr(0, writer.find('.')), &major) && major >= since.second;
  });
}

Result<Bytes> ParquetFile::Read(int64_t offset, int64_t length, ByteBuffer& into) const {
  if (offset < 0 || length < 0 || length > size_ - offset) {
    return Error(ErrorCode::kCorruptTable, "the footer or a page points outside the file");
  }
  ARROW_RETURN_NOT_OK(source_->ReadAt(offset, length, into.Reset(length)));
  return into.bytes();
}

/// The indexes lie together at the end of the file, so whoever needs one fetches all.
Result<Bytes> ParquetFile::ReadIndex(parquet::IndexLocation location, ByteBuffer& into) const {
  if (is_remote() && location.offset < size_ - kRemoteTailBytes) {
    ARROW_RETURN_NOT_OK(indexes_.Get([&]() -> Result<Prefetcher::Hold> {
      constexpr int64_t kMostBytes = 16 << 20;
      const auto first = footer().RowGroup(0)->ColumnChunk(0)->GetColumnIndexLocation();
      const int64_t begin = std::min(location.offset, first.value_or(location).offset);
      return Fetch(
          {{std::max(begin, size_ - footer().size() - kMostBytes), size_ - footer().size()}});
    }));
  }
  return Read(location.offset, location.length, into);
}

Result<std::unique_ptr<parquet::OffsetIndex>> ParquetFile::ReadOffsetIndex(
    const parquet::ColumnChunkMetaData& chunk) const {
  const auto location = chunk.GetOffsetIndexLocation();
  if (!location) return nullptr;
  ByteBuffer buffer;
  ARROW_ASSIGN_OR_RAISE(const Bytes bytes, ReadIndex(*location, buffer));
  return parquet::OffsetIndex::Make(bytes.data(), bytes.size(), ThriftLimits(std::ssize(bytes)));
}

Result<std::unique_ptr<parquet::ColumnIndex>> ParquetFile::ReadColumnIndex(
    const parquet::ColumnChunkMetaData& chunk, int leaf) const {
  const auto location = chunk.GetColumnIndexLocation();
  if (!location) return nullptr;
  ByteBuffer buffer;
  ARROW_ASSIGN_OR_RAISE(const Bytes bytes, ReadIndex(*location, buffer));
  return parquet::ColumnIndex::Make(*footer().schema()->Column(leaf), bytes.data(), bytes.size(),
                                    ThriftLimits(std::ssize(bytes)));
}

}  // namespace ebro
