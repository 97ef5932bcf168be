#include "scan/scanner.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "ebro/table.h"
#include "scan/file_pruning.h"
#include "scan/morsel_stream.h"

namespace ebro {
namespace {

/// A pipeline of two stages, driven by the consumer: files are opened a little ahead, and their
/// morsels decoded a little ahead. Nothing runs once the windows are full.
class Scanner final : public arrow::RecordBatchReader {
 public:
  Scanner(Context context, std::vector<ScanPlan> plans)
      : call_context_(std::move(context)),
        plans_(std::move(plans)),
        plan_(plans_.front()),
        schema_(plan_.OutputSchema()),
        remaining_(plan_.limit),
        // With a limit the first morsel is often enough, so the window starts small.
        window_(plan_.limit == INT64_MAX ? FullWindow() : 1) {}

  ~Scanner() override { DropWork(); }
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  SchemaPtr schema() const override { return schema_; }

  std::shared_ptr<Scanner> Again() const {
    return std::make_shared<Scanner>(call_context_, plans_);
  }

  Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    if (failure_.ok()) {
      if (!is_running_) StartStream();
      consumer_ = Cancellation::GetCurrent();
      consumer_thread_ = std::this_thread::get_id();
      const CancellationScope scope(cancellation_);
      failure_ = Annotate(CatchAs(ErrorCode::kInternal, [&] { return Next().Value(batch); }),
                          plan_.location.name());
      consumer_thread_ = std::thread::id();
      consumer_ = nullptr;
    }
    if (!*batch || remaining_ == 0) DropWork();
    return failure_;
  }

  Status Close() override {
    remaining_ = 0;
    DropWork();
    return Status::OK();
  }

 private:
  struct Decoded {
    arrow::RecordBatchVector batches;
    std::deque<Morsel> rest;  // The rows that were more than the job had capacity for.
  };

  struct Decoding {
    Job<Result<Decoded>> job;
    int64_t bytes;
  };

  size_t FullWindow() const { return size_t{4} * context_.executor().threads(); }

  /// A call that consumes the stream, as a write does, can stop it too. That call may return while
  /// jobs run, so only its own thread polls it.
  void StartStream() {
    is_running_ = true;
    context_ = call_context_.ForStream();
    const StopToken consumer_stop([this] {
      return consumer_thread_ == std::this_thread::get_id() && consumer_ &&
             consumer_->IsStopRequested();
    });
    cancellation_ = std::make_shared<Cancellation>(consumer_stop, context_.cancellation());
  }

  void DropWork() {
    // Nobody needs the reads that are in progress.
    if (std::exchange(is_running_, false)) context_.cancellation()->Expire();
    // From the back, so that jobs that have not begun are dropped before any is waited for.
    while (!decoding_.empty()) decoding_.pop_back();
    while (!overdue_.empty()) overdue_.pop_back();
    rest_.clear();
    morsels_.Close();
    ready_.clear();
    context_ = call_context_;  // Releases the stream's memory.
  }

  Result<BatchPtr> Next() {
    while (remaining_ > 0 && ready_.empty()) {
      ARROW_RETURN_NOT_OK(FillWindow());
      std::deque<Decoding>& queue = overdue_.empty() ? decoding_ : overdue_;
      if (queue.empty()) return nullptr;
      ARROW_ASSIGN_OR_RAISE(Decoded decoded, queue.front().job.Wait());
      bytes_in_flight_ -= queue.front().bytes;
      queue.pop_front();
      ready_.assign(decoded.batches.begin(), decoded.batches.end());
      if (!decoded.rest.empty()) {
        overdue_.push_front(Start({decoded.rest.front()}));
        rest_.insert(rest_.begin(), decoded.rest.begin() + 1, decoded.rest.end());
      }
      window_ = std::min(window_ * 2, FullWindow());
    }
    if (remaining_ == 0) return nullptr;
    BatchPtr batch = std::move(ready_.front());
    ready_.pop_front();
    if (const int64_t rows = std::min(remaining_, plan_.batch_size); batch->num_rows() > rows) {
      ready_.push_front(batch->Slice(rows));
      batch = batch->Slice(0, rows);
    }
    remaining_ -= batch->num_rows();
    return batch;
  }

  /// Small files go together, as a job and a batch for each would cost more than their rows.
  Result<std::vector<Morsel>> NextMorsels() {
    std::vector<Morsel> some;
    for (int64_t bytes = 0; bytes < kBytesOfSmallFiles;) {
      ARROW_ASSIGN_OR_RAISE(std::optional<Morsel> morsel, morsels_.Next());
      if (!morsel) break;
      bytes += morsel->bytes() + morsel->row_group->file().parquet->size() + kCostOfAFile;
      some.push_back(std::move(*morsel));
      if (plan_.limit < INT64_MAX) break;
    }
    return some;
  }

  /// Decodes the morsels that `source` gives, until they are past `room`.
  Result<Decoded> Decode(const MorselSource& source, int64_t room) const {
    Decoded decoded;
    arrow::RecordBatchVector& batches = decoded.batches;
    ARROW_RETURN_NOT_OK(source([&](Morsel morsel) -> Status {
      if (decoded.rest.empty() && morsel.bytes() <= room) {
        const int64_t estimated_bytes = morsel.bytes();
        ARROW_ASSIGN_OR_RAISE(BatchPtr batch, morsel.ReadNext(context_));
        // Views are not measured, as that takes a pass over them.
        const bool is_measured = batch && plan_.layout == StringLayout::kOffsets;
        const int64_t excess_bytes = is_measured ? SizeOf(*batch) - (2 * estimated_bytes) : 0;
        room -= estimated_bytes + std::max<int64_t>(0, excess_bytes);
        if (batch) batches.push_back(std::move(batch));
      }
      if (!morsel.empty()) decoded.rest.push_back(std::move(morsel));
      return Status::OK();
    }));
    if (batches.size() < 2) return decoded;
    int64_t bytes = 0;
    for (const BatchPtr& batch : batches) bytes += SizeOf(*batch);
    if (bytes > 2 * kBytesOfSmallFiles) return decoded;
    ARROW_ASSIGN_OR_RAISE(BatchPtr joined, arrow::ConcatenateRecordBatches(batches));
    batches = {std::move(joined)};
    return decoded;
  }

  Decoding Start(MorselSource source, int64_t bytes) {
    bytes_in_flight_ += bytes;
    return {{context_.executor(),
             [this, bytes, source = std::move(source)] {
               return Decode(source, bytes + kBytesOfSmallFiles);
             }},
            bytes};
  }

  Decoding Start(std::vector<Morsel> morsels) {
    int64_t bytes = 0;
    for (const Morsel& morsel : morsels) bytes += morsel.bytes();
    const auto source = [morsels = std::move(morsels)](const auto& visit) -> Status {
      for (const Morsel& morsel : morsels) ARROW_RETURN_NOT_OK(visit(morsel));
      return Status::OK();
    };
    return Start(source, bytes);
  }

  Status FillWindow() {
    for (; !rest_.empty() && std::ssize(overdue_) <= context_.executor().threads();
         rest_.pop_front()) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      overdue_.push_back(Start({rest_.front()}));
    }
    while (decoding_.size() < window_ && bytes_in_flight_ <= context_.window_bytes()) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      ARROW_ASSIGN_OR_RAISE(std::vector<Morsel> morsels, NextMorsels());
      if (!morsels.empty()) {
        decoding_.push_back(Start(std::move(morsels)));
        continue;
      }
      // Opening a tiny file is most of its work, so one thread does all while it is in its cache.
      ARROW_ASSIGN_OR_RAISE(MorselSource files, morsels_.NextTinyFiles());
      if (!files) break;
      decoding_.push_back(
          Start(std::move(files), context_.window_bytes() / static_cast<int64_t>(FullWindow())));
    }
    return Status::OK();
  }

  const Context call_context_;
  Context context_ = call_context_;  // The stream's own while it is running.
  bool is_running_ = false;
  std::shared_ptr<Cancellation> cancellation_;
  std::shared_ptr<Cancellation> consumer_;
  std::atomic<std::thread::id> consumer_thread_;
  const std::vector<ScanPlan> plans_;
  const ScanPlan& plan_;
  const SchemaPtr schema_;
  int64_t remaining_;
  size_t window_;
  Status failure_;

  MorselStream morsels_{context_, plans_, /*stops_at_tiny_files=*/true};
  std::deque<Decoding> decoding_;
  int64_t bytes_in_flight_ = 0;
  std::deque<BatchPtr> ready_;
  // What a job has left comes before all in `decoding_`: first these, and then the rest.
  std::deque<Decoding> overdue_;
  std::deque<Morsel> rest_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> MakeScanner(Context context, ScanPlan plan) {
  std::vector<ScanPlan> plans;
  plans.push_back(std::move(plan));
  return MakeScanner(std::move(context), std::move(plans));
}

std::shared_ptr<arrow::RecordBatchReader> MakeScanner(Context context,
                                                      std::vector<ScanPlan> plans) {
  return std::make_shared<Scanner>(std::move(context), std::move(plans));
}

std::shared_ptr<arrow::RecordBatchReader> ScanAgain(const arrow::RecordBatchReader& reader) {
  const auto* scanner = dynamic_cast<const Scanner*>(&reader);
  return scanner != nullptr ? scanner->Again() : nullptr;
}

Result<int64_t> CountRows(const Context& context, ScanPlan plan) {
  std::atomic<int64_t> count = 0;
  const auto count_from_log = [&](size_t i) -> Status {
    FileBatch& files = plan.files[i];
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr records, RecordCounts(files));
    RowList unknown;
    for (uint32_t row = 0; row < files.size(); ++row) {
      const int64_t physical = As<arrow::Int64Array>(*records)[row].value_or(-1);
      if (physical < 0) {
        unknown.push_back(row);
      } else {
        count += physical - files.deletion_vector(row).value_or(DeletionVector()).cardinality;
      }
    }
    return files.Take(unknown).Value(&files);
  };
  if (!plan.residual && !plan.also_hidden)
    ARROW_RETURN_NOT_OK(
        context.ForEach(plan.files.size(), CountFiles(plan.files) * 256, count_from_log));
  const auto scanner = MakeScanner(context, std::move(plan));
  for (const Result<BatchPtr>& batch : *scanner) {
    ARROW_RETURN_NOT_OK(batch);
    count += (*batch)->num_rows();
  }
  return count.load();
}

}  // namespace ebro
