#include "ebro/appender.h"

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/arrays.h"
#include "base/context.h"

namespace ebro {
namespace {

using SteadyClock = std::chrono::steady_clock;

struct Entry {
  SchemaPtr schema;
  arrow::RecordBatchVector batches;
  int64_t bytes = 0;
  std::promise<Result<int64_t>> promise;
};

/// The caller is free to change its memory once `Append` has returned.
Result<Entry> Copy(arrow::RecordBatchReader& rows) {
  constexpr int64_t kCostOfAColumn = 512;
  Entry entry{rows.schema()};
  entry.bytes = kCostOfAColumn * (entry.schema->num_fields() + 1);
  for (const Result<BatchPtr>& batch : rows) {
    ARROW_RETURN_NOT_OK(batch);
    ARROW_RETURN_NOT_OK(Annotate((*batch)->Validate(), "the data"));
    // Given a single batch, Arrow would hand it back.
    ARROW_ASSIGN_OR_RAISE(entry.batches.emplace_back(),
                          arrow::ConcatenateRecordBatches({*batch, (*batch)->Slice(0, 0)}));
    entry.bytes += SizeOf(**batch);
  }
  return entry;
}

bool IsTheDatasFault(const Status& status) {
  return Is(status, ErrorCode::kSchemaMismatch) || Is(status, ErrorCode::kConstraintViolation) ||
         Is(status, ErrorCode::kInvalidExpression) || Is(status, ErrorCode::kInvalidArgument);
}

/// Commits entries of one schema and completes their futures. Yields the first failure.
Status Commit(const DeltaTable& table, std::span<Entry> entries) {
  const Result<WriteReport> report = CatchAs(ErrorCode::kInternal, [&]() -> Result<WriteReport> {
    arrow::RecordBatchVector batches;
    for (const Entry& entry : entries)
      batches.insert(batches.end(), entry.batches.begin(), entry.batches.end());
    ARROW_ASSIGN_OR_RAISE(const auto rows,
                          arrow::RecordBatchReader::Make(std::move(batches), entries[0].schema));
    return table.Write(*rows);
  });
  if (entries.size() > 1 && IsTheDatasFault(report.status())) {
    const Status first = Commit(table, entries.first(entries.size() / 2));
    return first & Commit(table, entries.subspan(entries.size() / 2));
  }
  for (Entry& entry : entries)
    entry.promise.set_value(report.ok() ? Result<int64_t>(report->version) : report.status());
  return report.status();
}

Status CommitBySchema(const DeltaTable& table, std::span<Entry> entries) {
  Status status;
  while (!entries.empty()) {
    const SchemaPtr schema = entries[0].schema;
    const size_t others = std::ranges::stable_partition(entries, [&](const Entry& it) {
                            return it.schema->Equals(*schema);
                          }).size();
    status &= Commit(table, entries.first(entries.size() - others));
    entries = entries.last(others);
  }
  return status;
}

}  // namespace

class Appender::Worker {
 public:
  Worker(DeltaTable table, const AppenderOptions& options)
      : table_(std::move(table)),
        delay_(
            std::clamp<std::chrono::microseconds>(options.max_delay, {}, std::chrono::hours(24))),
        most_bytes_(options.max_buffered_bytes > 0
                        ? options.max_buffered_bytes
                        : std::min<int64_t>(64 << 20, table_.engine().options().memory_limit / 4)) {
  }

  bool is_inherited() const { return process_ != getpid(); }

  Result<Future> Append(arrow::RecordBatchReader& rows, const StopToken& stop) {
    ARROW_RETURN_NOT_OK(CheckProcess());
    ARROW_ASSIGN_OR_RAISE(Entry entry, Copy(rows));
    std::unique_lock lock(mutex_);
    ARROW_RETURN_NOT_OK(Hurry(lock, stop, [&] {
      const int64_t total_bytes = bytes_ + entry.bytes;
      return is_closed_ || (total_bytes <= most_bytes_ && reservation_.TryResize(total_bytes)) ||
             bytes_ == 0;
    }));
    if (is_closed_)
      return Error(ErrorCode::kInvalidArgument, "{}: the appender is closed", table_.location());
    if (!thread_.joinable())
      thread_ = std::jthread([this](const std::stop_token& ending) { Work(ending); });
    if (waiting_.empty()) due_ = SteadyClock::now() + delay_;
    bytes_ += entry.bytes;
    ++appended_;
    // Half the room fills while the other half is committed.
    if (bytes_ * 2 > most_bytes_) due_ = {};
    changed_.notify_all();
    return waiting_.emplace_back(std::move(entry)).promise.get_future().share();
  }

  Status Flush(bool closes, const StopToken& stop) {
    ARROW_RETURN_NOT_OK(CheckProcess());
    std::unique_lock lock(mutex_);
    is_closed_ = is_closed_ || closes;
    ARROW_RETURN_NOT_OK(Hurry(lock, stop, [&, wanted = appended_] { return settled_ >= wanted; }));
    return std::exchange(failure_, Status::OK());
  }

 private:
  Status CheckProcess() const {
    if (!is_inherited()) return Status::OK();
    return Error(ErrorCode::kInvalidArgument,
                 "{}: the appender belongs to the parent process; start another",
                 table_.location());
  }

  /// Has what is waiting committed at once, until a condition holds.
  Status Hurry(std::unique_lock<std::mutex>& lock, const StopToken& stop,
               const std::function<bool()>& is_over) {
    while (!is_over()) {
      due_ = {};
      changed_.notify_all();
      if (changed_.wait_for(lock, std::chrono::milliseconds(50), is_over)) break;
      lock.unlock();  // The token may wait for a lock of its own.
      const bool stops = stop.stop_requested();
      lock.lock();
      if (stops) return MakeError(ErrorCode::kCancelled, "cancelled");
    }
    return Status::OK();
  }

  void Work(const std::stop_token& ending) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, ending, [this] { return !waiting_.empty(); })) {
      const SteadyClock::time_point due = due_;
      changed_.wait_until(lock, ending, due, [&] { return due_ != due; });
      std::vector<Entry> entries = std::exchange(waiting_, {});
      const int64_t bytes = bytes_;
      const int64_t appended = appended_;
      lock.unlock();
      const Status status = CommitBySchema(table_, entries);
      entries.clear();
      lock.lock();
      failure_ &= status;
      bytes_ -= bytes;
      reservation_.TryResize(bytes_);
      settled_ = appended;
      changed_.notify_all();
    }
  }

  const DeltaTable table_;
  const std::chrono::microseconds delay_;
  const int64_t most_bytes_;
  const pid_t process_ = getpid();

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Entry> waiting_;
  SteadyClock::time_point due_;
  int64_t bytes_ = 0;  // Waiting, or being committed.
  MemoryReservation reservation_{*table_.engine().runtime()->memory_pool};
  int64_t appended_ = 0;
  int64_t settled_ = 0;
  Status failure_;
  bool is_closed_ = false;
  std::jthread thread_;  // Last, so that it commits what is left and ends before the rest goes.
};

Appender::Appender(const DeltaTable& table, const AppenderOptions& options)
    : worker_(std::make_unique<Worker>(table, options)) {}

Appender::~Appender() {
  // In a child there is no thread to wait for, and the rows are the parent's to commit.
  if (worker_->is_inherited()) std::ignore = worker_.release();
}

Result<Appender::Future> Appender::Append(arrow::RecordBatchReader& rows, const StopToken& stop) {
  return CatchAs(ErrorCode::kInternal, [&] { return worker_->Append(rows, stop); });
}

Status Appender::Flush(const StopToken& stop) { return worker_->Flush(/*closes=*/false, stop); }

Status Appender::Close(const StopToken& stop) { return worker_->Flush(/*closes=*/true, stop); }

}  // namespace ebro
