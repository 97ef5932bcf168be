#include "stream/log_cursor.h"

namespace ebro {

Status LogCursor::Seek(const Context& context, TableLog& log, const Snapshot& latest,
                       int64_t version) {
  if (version == version_) return Status::OK();
  DefinitionPtr table = latest.table();
  if (version <= latest.version()) {
    Result<SnapshotPtr> before = log.At(context, std::max<int64_t>(version - 1, 0));
    if (Is(before.status(), ErrorCode::kVersionNotFound)) before = log.At(context, version);
    ARROW_RETURN_NOT_OK(before);
    table = (*before)->table();
  }
  version_ = version;
  table_ = std::move(table);
  ahead_.clear();
  return Status::OK();
}

Result<const LoggedCommit*> LogCursor::Peek(const Context& context, const Snapshot& latest) {
  constexpr int64_t kMostCommits = 1024;
  constexpr int64_t kMostBytes = 16 << 20;
  if (version_ > latest.version()) return nullptr;
  if (!ahead_.empty()) return &ahead_.front();
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(latest.location(), version_));
  int64_t end = version_;
  for (int64_t bytes = 0; end <= latest.version() && end - version_ < kMostCommits &&
                          bytes < kMostBytes && listing.commits.contains(end);
       ++end)
    bytes += listing.commits.at(end).size;
  ARROW_RETURN_NOT_OK(
      VisitCommits(context, latest, listing, version_, end - 1, [&](LoggedCommit& commit) {
        commit.moved_in = commit.moved_out = {};
        if (commit.version == version_ + std::ssize(ahead_)) ahead_.push_back(std::move(commit));
        return Status::OK();
      }));
  if (!ahead_.empty()) return &ahead_.front();
  return Error(ErrorCode::kVersionNotFound, "commit {} has been cleaned from the log", version_);
}

void LogCursor::Advance(DefinitionPtr table) {
  ahead_.pop_front();
  table_ = std::move(table);
  ++version_;
}

}  // namespace ebro
