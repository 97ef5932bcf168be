#pragma once

#include <mutex>

#include "base/cancellation.h"
#include "ops/session.h"
#include "scan/scan_plan.h"

namespace ebro {

/// Statements and reads on one version of a table, of which each sees the changes of those before
/// it. They become one commit. A statement that fails leaves the transaction as it was.
class PendingCommit final : public Session {
 public:
  static Result<std::unique_ptr<PendingCommit>> Begin(const Context& context, TableLog& log,
                                                      const CommitOptions& options);

  const Location& location() const override { return log_.location(); }
  Result<SnapshotPtr> Current(const Context& context) override;
  Result<WriteReport> Run(const Context& context, const CommitOptions& options, Patience patience,
                          const Attempt& attempt) override;

  /// Makes the commit depend on the rows of `seen`, a version that `Current` gave, that meet a
  /// filter. The plan that reads them gets to keep the transaction's files from being deleted.
  Status NoteRead(const Context& context, const Snapshot& seen, const std::optional<Filter>& filter,
                  ScanPlan& plan);

  /// Each ends the transaction, whatever comes of it.
  Result<WriteReport> Commit(const Context& context);
  void Abandon();

 private:
  PendingCommit(TableLog& log, SnapshotPtr base, CommitOptions options)
      : log_(log), base_(std::move(base)), options_(std::move(options)), view_(base_) {}

  Status CheckOpen() const;
  void Include(const Snapshot& seen, ReadSet reads);

  TableLog& log_;
  const SnapshotPtr base_;
  const CommitOptions options_;

  /// A statement may read its rows from this very transaction, so it holds only the first.
  std::recursive_mutex running_;
  InterruptibleMutex mutex_;
  SnapshotPtr view_;  // Null once the transaction has ended.
  std::vector<ChangeSet> parts_;
  ChangeSet net_;  // Of the parts.
  ReadSet reads_;
  WriteReport report_;
};

}  // namespace ebro
