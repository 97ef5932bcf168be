#pragma once

#include <mutex>

#include "base/cancellation.h"
#include "ebro/streams.h"
#include "stream/log_cursor.h"

namespace ebro {

/// What a `DeltaSource` does: chooses the files of each batch. Thread-safe.
class Batcher {
 public:
  static Result<std::shared_ptr<Batcher>> Make(SourceOptions options);

  Result<SourceOffset> Start(const Context& context, TableLog& log) const;
  Result<SourceBatch> Read(const Context& context, TableLog& log, const SourceOffset& from);

 private:
  class Draft;

  /// A version's files, in the order in which they are read.
  struct Initial {
    SnapshotPtr snapshot;
    int64_t timestamp_ms = 0;  // Only for the feed.
    std::vector<DataFile> files;
  };

  explicit Batcher(SourceOptions options) : options_(std::move(options)) {}

  Status LoadInitial(const Context& context, TableLog& log, const SnapshotPtr& latest,
                     int64_t version);
  Status TakeInitial(Draft& draft);
  Status TakeCommits(const Context& context, const Snapshot& latest, Draft& draft);

  /// Yields the definition after a commit, or why the stream cannot go past it.
  Result<DefinitionPtr> Admit(const LoggedCommit& commit, const std::string& table_id) const;
  Status CheckFeed(const TableDefinition& table, int64_t version) const;

  const SourceOptions options_;
  InterruptibleMutex mutex_;
  std::optional<Initial> initial_;
  LogCursor cursor_;
};

}  // namespace ebro
