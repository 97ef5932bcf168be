#pragma once

#include <deque>

#include "log/commit_range.h"
#include "log/table_log.h"

namespace ebro {

/// Steps through a log's commits, with the definition that holds at each. It reads many at once,
/// so that small steps cost no more than large ones. Not thread-safe.
class LogCursor {
 public:
  /// Goes to just before a commit, which may be the one after `latest`. Staying costs nothing.
  Status Seek(const Context& context, TableLog& log, const Snapshot& latest, int64_t version);

  int64_t version() const { return version_; }

  /// What holds before the commit. For the oldest in the log, that is taken to be its own.
  const DefinitionPtr& table() const { return table_; }

  /// Null after `latest`. It lasts until the cursor moves.
  Result<const LoggedCommit*> Peek(const Context& context, const Snapshot& latest);

  /// Steps over the commit that `Peek` gave, after which `table` holds.
  void Advance(DefinitionPtr table);

 private:
  int64_t version_ = -1;
  DefinitionPtr table_;
  std::deque<LoggedCommit> ahead_;
};

}  // namespace ebro
