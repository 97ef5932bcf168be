#include <arrow/record_batch.h>

#include "base/error.h"
#include "ebro/streams.h"
#include "storage/location.h"
#include "stream/sliced_transform.h"

namespace ebro {
namespace {

class Follower {
 public:
  Follower(const DeltaSource& source, const DeltaSink& sink, const FollowOptions& options,
           const StopToken& stop)
      : source_(source), sink_(sink), options_(options), stop_(stop) {}

  Result<FollowReport> Run() {
    ARROW_RETURN_NOT_OK(Resume());
    for (bool goes_on = true; goes_on;) {
      ARROW_ASSIGN_OR_RAISE(const SourceBatch batch, source_.Read(offset_, stop_));
      const Status status = Write(batch);
      // Another copy of the job got in first, or the target was restored.
      if (Is(status, ErrorCode::kConflict) || Is(status, ErrorCode::kOutcomeUnknown)) {
        const std::optional<SourceOffset> before = stored_;
        ARROW_RETURN_NOT_OK(Resume());
        if (stored_ != before) continue;
      }
      ARROW_RETURN_NOT_OK(status);
      ARROW_ASSIGN_OR_RAISE(
          goes_on, options_.go_on ? options_.go_on(batch.is_caught_up) : !batch.is_caught_up);
    }
    report_.source_version = offset_.in_snapshot ? -1 : offset_.version - 1;
    return report_;
  }

 private:
  Status Resume() {
    ARROW_ASSIGN_OR_RAISE(const auto last, sink_.LastCheckpoint(stop_));
    stored_.reset();
    unrecorded_since_ms_.reset();
    next_id_ = last ? last->batch_id + 1 : 0;
    if (!last) return source_.Start(stop_).Value(&offset_);
    ARROW_ASSIGN_OR_RAISE(offset_, Annotate(SourceOffset::Parse(last->json),
                                            fmt::format("{}: the checkpoint of the job '{}'",
                                                        sink_.location(), options_.sink.name)));
    stored_ = offset_;
    return Status::OK();
  }

  /// Without rows, the place is still worth a commit if it is the first, which a later run might
  /// not find again, or if the source's log may be cleaned past the stored one.
  Result<bool> IsWorthRecording(const SourceOffset& next) {
    constexpr int64_t kMostUnrecordedMs = int64_t{24} * 3'600'000;
    if (!stored_ || next == *stored_) return !stored_;
    if (!unrecorded_since_ms_) {
      ARROW_ASSIGN_OR_RAISE(const auto passed,
                            source_.table().History(next.version - stored_->version, stop_));
      unrecorded_since_ms_ = passed.empty() ? 0 : passed.back().timestamp_ms;
    }
    return unrecorded_since_ms_ <
           options_.connection.engine.options().clock->NowMs() - kMostUnrecordedMs;
  }

  Status Write(const SourceBatch& batch, bool may_slice = true) {
    const bool has_moved = std::exchange(is_first_, false) || batch.next != offset_;
    FollowOptions::Rows rows = batch.rows;
    if (batch.files == 0) {
      ARROW_ASSIGN_OR_RAISE(const bool records, has_moved ? IsWorthRecording(batch.next) : false);
      offset_ = batch.next;
      if (!records) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const auto target, sink_.Describe(stop_));
      if (target) rows = nullptr;  // Otherwise they are to give it its columns.
    }
    if (rows && options_.transform) {
      ARROW_ASSIGN_OR_RAISE(const auto transformed, Transform(rows, may_slice));
      if (!transformed) {
        ARROW_ASSIGN_OR_RAISE(const SourceBatch reread, source_.Read(offset_, stop_));
        return Write(reread, /*may_slice=*/false);
      }
      rows = *transformed;
    }
    const Result<WriteReport> written = sink_.Write(
        rows ? std::optional<Data>(*rows) : std::nullopt, {next_id_, batch.next.ToJson()}, stop_);
    offset_ = batch.next;
    if (!rows && Is(written.status(), ErrorCode::kTableNotFound) && CanStartOver())
      return Status::OK();
    ARROW_RETURN_NOT_OK(written);
    if (written->skipped) return Resume();
    stored_ = offset_;
    unrecorded_since_ms_.reset();
    ++next_id_;
    report_.batches += batch.files > 0 ? 1 : 0;
    report_.rows_inserted += written->rows_inserted;
    report_.rows_updated += written->rows_updated;
    report_.rows_deleted += written->rows_deleted;
    return Status::OK();
  }

  Result<std::optional<FollowOptions::Rows>> Transform(const FollowOptions::Rows& rows,
                                                       bool may_slice) const {
    const auto transform = [&](const auto& slice) { return options_.transform(slice, sink_); };
    if (!may_slice) return transform(rows);
    const Context context(options_.connection.engine.runtime(), stop_);
    auto transformed = TransformInSlices(context, *rows, transform, options_.sink);
    context.EndCall();
    return transformed;
  }

  /// Whether a job that has stored nothing would miss no row when it is run again.
  bool CanStartOver() const {
    const std::optional<AsOf>& start = options_.source.start;
    return !stored_ && !(start && std::holds_alternative<Latest>(*start));
  }

  const DeltaSource& source_;
  const DeltaSink& sink_;
  const FollowOptions& options_;
  const StopToken& stop_;
  SourceOffset offset_;
  std::optional<SourceOffset> stored_;
  std::optional<int64_t> unrecorded_since_ms_;
  int64_t next_id_ = 0;
  bool is_first_ = true;
  FollowReport report_;
};

}  // namespace

Result<FollowReport> Follow(const std::string& source_path, const std::string& target_path,
                            const FollowOptions& options, const StopToken& stop) {
  if (options.sink.plan.mode != WriteMode::kAppend)
    return Error(
        ErrorCode::kInvalidArgument,
        "a job that follows a table cannot overwrite, as each batch would replace the last");
  const std::optional<Provider> from = CloudOf(source_path);
  const std::optional<Provider> to = CloudOf(target_path);
  const Connection bare{options.connection.engine};
  const bool has_names = options.connection.catalog != nullptr;
  const bool serves_target =
      (has_names || (to && (!from || from == to))) && !options.target_connection;
  ARROW_ASSIGN_OR_RAISE(
      const DeltaSource source,
      DeltaSource::Open(source_path, options.source,
                        serves_target && !from && !has_names ? bare : options.connection, stop));
  ARROW_ASSIGN_OR_RAISE(const DeltaSink sink,
                        DeltaSink::Open(target_path, options.sink,
                                        serves_target ? options.connection
                                                      : options.target_connection.value_or(bare)));
  if (source.table().location() == sink.location())
    return Error(ErrorCode::kInvalidArgument, "{}: a table cannot follow itself", sink.location());
  return CatchAs(ErrorCode::kInternal, [&] { return Follower(source, sink, options, stop).Run(); });
}

}  // namespace ebro
