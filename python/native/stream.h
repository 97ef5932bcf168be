#pragma once

#include "bridge.h"
#include "ebro/table.h"

namespace ebro::python {

/// Batches on their way to Python, which takes them one by one or hands the rest on at once.
class Stream {
 public:
  explicit Stream(Reader reader, Interruptible call = {})
      : schema_(reader->schema()),
        reader_(std::move(reader)),
        call_(std::move(call)),
        origin_(FreedWithoutGil(ScanAgain(*reader_))) {}

  Stream Empty() const { return Stream(ReaderOf({}, schema_)); }

  /// The next batch as a stream of its own.
  std::optional<Stream> Next() {
    const auto batch = Pull([](arrow::RecordBatchReader& reader) { return reader.Next(); });
    is_midway_ = batch != nullptr;
    return batch ? std::optional(Stream(ReaderOf({batch}, schema_))) : std::nullopt;
  }

  /// Reads all that is left before Python sees any of it, so that a failure keeps its type.
  Stream Rest() {
    is_midway_ = false;
    return Stream(ReaderOf(
        Pull([](arrow::RecordBatchReader& reader) { return reader.ToRecordBatches(); }), schema_));
  }

  /// A query may scan its input more than once, so a scan is given whole each time.
  nb::capsule Export(nb::handle /*requested_schema*/) {
    if (is_closed_)
      Raise(MakeError(ErrorCode::kInvalidArgument, "this stream is closed; scan again"));
    return ExportStream(origin_ && !is_midway_ ? FreedWithoutGil(ScanAgain(*origin_)) : Take());
  }

  void Close() {
    reader_ = ReaderOf({}, schema_);
    is_closed_ = true;
  }

 private:
  template <typename Work>
  std::invoke_result_t<Work, arrow::RecordBatchReader&>::ValueType Pull(Work work) {
    // Taken for the while, so that another thread finds it gone and does not race us.
    Reader reader = Take();
    try {
      auto result = call_.Run([&] { return work(*reader); });
      reader_ = std::move(reader);
      return result;
    } catch (...) {
      reader_ = std::move(reader);
      throw;
    }
  }

  Reader Take() {
    if (!reader_)
      Raise(MakeError(ErrorCode::kInvalidArgument,
                      "this stream is being read elsewhere, or has been; scan again"));
    return std::move(reader_);
  }

  std::shared_ptr<arrow::Schema> schema_;
  Reader reader_;
  Interruptible call_;
  Reader origin_;  // Never read itself. Null unless this is a scan.
  bool is_midway_ = false;
  bool is_closed_ = false;
};

}  // namespace ebro::python
