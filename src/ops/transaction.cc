#include "ops/transaction.h"

#include <algorithm>

#include <arrow/type.h>

#include "features/change_data.h"

namespace ebro {

Result<std::unique_ptr<PendingCommit>> PendingCommit::Begin(const Context& context, TableLog& log,
                                                            const CommitOptions& options) {
  if (options.dry_run)
    return Error(ErrorCode::kInvalidArgument, "a transaction has no dry run; roll it back instead");
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, log.Latest(context));
  ARROW_ASSIGN_OR_RAISE(const Outcome opening,
                        AttemptWith(context, base, options, [](const auto&) { return Outcome(); }));
  std::unique_ptr<PendingCommit> pending(new PendingCommit(log, base, options));
  pending->report_.skipped = opening.report.skipped;
  return pending;
}

Status PendingCommit::CheckOpen() const {
  return view_ ? Status::OK() : Error(ErrorCode::kInvalidArgument, "the transaction has ended");
}

Result<SnapshotPtr> PendingCommit::Current(const Context& /*context*/) {
  std::lock_guard lock(mutex_);
  ARROW_RETURN_NOT_OK(CheckOpen());
  return view_;
}

void PendingCommit::Include(const Snapshot& seen, ReadSet reads) {
  // Other writers' rows cannot be tested by columns that only we have.
  if (!reads.conditions.empty() && !seen.table()->row_schema->Equals(*base_->table()->row_schema))
    reads.conditions = {AllOf({})};
  reads_.Include(reads);
}

Status PendingCommit::NoteRead(const Context& context, const Snapshot& seen,
                               const std::optional<Filter>& filter, ScanPlan& plan) {
  ReadSet reads;
  ARROW_ASSIGN_OR_RAISE(
      reads.conditions.emplace_back(),
      filter ? BindFilter(*filter, *seen.table()->schema, context.NowMicros()) : AllOf({}));
  for (const FileBatch& batch : plan.files) {
    for (int64_t row = 0; row < batch.size(); ++row)
      reads.files.insert(location().NameOf(batch.path(row)));
  }
  std::lock_guard lock(mutex_);
  Include(seen, std::move(reads));
  plan.owners.assign(net_.staged.begin(), net_.staged.end());
  return Status::OK();
}

Result<WriteReport> PendingCommit::Run(const Context& context, const CommitOptions& options,
                                       Patience /*patience*/, const Attempt& attempt) {
  std::lock_guard running(running_);
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr seen, Current(context));
  if (report_.skipped) return WriteReport{.version = base_->version(), .skipped = true};
  Result<Outcome> outcome = AttemptWith(context, seen, options, attempt);

  std::lock_guard lock(mutex_);
  // The caller may act on a failure, and which rows brought that about is not known.
  if (!outcome.ok()) reads_.exact_version = true;
  ARROW_RETURN_NOT_OK(outcome);
  auto& [changes, reads, report] = *outcome;
  if (view_ != seen)
    return Error(ErrorCode::kInvalidArgument,
                 "the transaction was used while a statement read its data");
  Include(*seen, std::move(reads));
  if (changes.empty()) return report;
  ChangeSet net = net_;
  net.Then(changes);
  ARROW_ASSIGN_OR_RAISE(view_, Snapshot::WithPending(base_, net.actions, net.adds, net.removes));
  net_ = std::move(net);
  parts_.push_back(std::move(changes));
  report_.rows_inserted += report.rows_inserted;
  report_.rows_updated += report.rows_updated;
  report_.rows_deleted += report.rows_deleted;
  std::ranges::copy(report.schema_changes, std::back_inserter(report_.schema_changes));
  return report;
}

Result<WriteReport> PendingCommit::Commit(const Context& context) {
  std::scoped_lock lock(running_, mutex_);
  ARROW_RETURN_NOT_OK(CheckOpen());
  const SnapshotPtr view = std::exchange(view_, nullptr);
  const std::vector<ChangeSet> parts = std::exchange(parts_, {});
  net_ = {};

  const auto join = [&](const SnapshotPtr&) -> Result<Outcome> {
    ARROW_ASSIGN_OR_RAISE(ChangeSet changes,
                          JoinChanges(context, location(), view->table(), parts));
    std::vector<std::string> operations;
    for (const ChangeSet& part : parts) operations.push_back(part.operation);
    changes.operation = parts.size() == 1 ? operations[0] : "TRANSACTION";
    changes.parameters =
        parts.size() == 1 ? parts[0].parameters : Properties{{"operations", JsonText(operations)}};
    changes.DiscardUnnamed();
    return Outcome{std::move(changes), std::move(reads_), report_};
  };
  ARROW_ASSIGN_OR_RAISE(Outcome outcome, AttemptWith(context, base_, options_, join));
  return CommitOutcome(context, log_, base_, std::move(outcome));
}

void PendingCommit::Abandon() {
  std::scoped_lock lock(running_, mutex_);
  view_ = nullptr;
  parts_.clear();
  net_ = {};
}

}  // namespace ebro
