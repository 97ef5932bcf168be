#pragma once

#include <absl/cleanup/cleanup.h>

#include "ebro/table.h"
#include "ops/transaction.h"
#include "scan/scan_plan.h"

namespace ebro {

/// What the copies of a handle share.
class TableHandle::State {
 public:
  /// `may_create` is for a catalog, which has to set a place aside for a new table.
  static Result<std::shared_ptr<State>> Connect(const std::string& path,
                                                const Connection& connection,
                                                const StopToken& stop = {},
                                                bool may_create = false);

  State(Connection connection, std::shared_ptr<TableLog> log)
      : connection_(std::move(connection)), log_(std::move(log)), auto_commit_(*log_) {}

  const Connection& connection() const { return connection_; }
  const Engine& engine() const { return connection_.engine; }
  TableLog& log() { return *log_; }

  /// Only for a transaction.
  PendingCommit& pending() { return *pending_; }
  bool is_transaction() const { return pending_ != nullptr; }

  /// Runs a call's work, so that nothing is thrown and an error names the table.
  template <typename Work>
  std::invoke_result_t<Work, Context> Run(const StopToken& stop, Work work) {
    auto result = CatchAs(ErrorCode::kInternal, [&] {
      const Context context(engine().runtime(), stop);
      const CancellationScope scope(context.cancellation());
      const absl::Cleanup end_call = [&] { context.EndCall(); };
      return work(context);
    });
    // A scanner has named it already.
    if (result.ok() || result.status().message().starts_with(log_->location().name() + ": "))
      return result;
    return Annotate(std::move(result), log_->location().name());
  }

  /// The same for a statement, which gets the session that it is to run in.
  Result<WriteReport> Change(
      const StopToken& stop,
      const std::function<Result<WriteReport>(const Context&, Session&)>& statement);

  /// The same for upkeep, which makes commits of its own.
  template <typename Work>
  std::invoke_result_t<Work, Context, TableLog&> Tend(const StopToken& stop, Work work) {
    return Run(stop, [&](const Context& context) {
      const Status status = CheckNotPinned();
      return status.ok() ? work(context, *log_) : status;
    });
  }

  Result<SnapshotPtr> Resolve(const Context& context, const AsOf& as_of);

  Result<ScanPlan> Plan(const Context& context, const Query& query, Detail detail);

  /// The state of another handle, which knows all that this one does of the log.
  std::shared_ptr<State> Share() const { return std::make_shared<State>(connection_, log_); }

  /// Only before the handle is shared.
  void Pin(SnapshotPtr snapshot) { pinned_ = std::move(snapshot); }
  Status CheckNotPinned() const;

  /// The state of a new transaction on this table.
  Result<std::shared_ptr<State>> Begin(const Context& context, const CommitOptions& options) const;

 private:
  Connection connection_;
  std::shared_ptr<TableLog> log_;
  AutoCommit auto_commit_;
  SnapshotPtr pinned_;
  std::unique_ptr<PendingCommit> pending_;
};

}  // namespace ebro
