#include "ops/session.h"

#include <algorithm>

#include "features/hooks.h"
#include "protocol/properties.h"

namespace ebro {
namespace {

bool IsReplay(const Context& context, const Snapshot& base, const AppTransaction& offered) {
  const auto recorded = base.actions().transactions.find(offered.app_id);
  if (recorded == base.actions().transactions.end()) return false;
  const auto retention =
      DurationProperty(base.table()->properties(), property::kTransactionRetention);
  const auto& [app_id, version, updated] = recorded->second;
  const bool expired = retention && updated && *updated < context.clock().NowMs() - *retention;
  return !expired && version >= offered.version;
}

Status CheckVersion(const Snapshot* base, std::optional<int64_t> if_version) {
  if (!if_version || (base != nullptr && base->version() == if_version)) return Status::OK();
  return Error(ErrorCode::kConflict, "the change was for version {}, but {}", *if_version,
               base != nullptr ? fmt::format("the table is at version {}", base->version())
                               : "there is no table");
}

void CountFiles(const ChangeSet& changes, WriteReport& report) {
  if (changes.restates_files) return;
  std::set<std::string_view> removed;
  for (const DataFile& file : changes.removes) {
    if (!changes.adds.empty()) removed.insert(file.path);
  }
  report.files_masked = std::ranges::count_if(
      changes.adds, [&](const DataFile& file) { return removed.contains(file.path); });
  report.files_added = std::ssize(changes.adds) + changes.add_lines.files - report.files_masked;
  report.files_removed = std::ssize(changes.removes) - report.files_masked;
}

}  // namespace

Result<Outcome> AttemptWith(const Context& context, const SnapshotPtr& base,
                            const CommitOptions& options, const Attempt& attempt) {
  const std::optional<AppTransaction>& transaction = options.app_transaction;
  ARROW_RETURN_NOT_OK(CheckCommitOptions(options));
  if (base && transaction && IsReplay(context, *base, *transaction))
    return Outcome{.report = {.version = base->version(), .skipped = true}};
  ARROW_RETURN_NOT_OK(CheckVersion(base.get(), options.if_version));

  ARROW_ASSIGN_OR_RAISE(Outcome outcome, attempt(base));
  auto& [changes, reads, report] = outcome;
  report.version = base ? base->version() : -1;
  if (report.skipped) return outcome;
  ARROW_RETURN_NOT_OK(CheckAppendOnly(base.get(), changes));
  CountFiles(changes, report);
  if (options.dry_run) return Outcome{{}, std::move(reads), std::move(report)};

  if (transaction) {
    changes.actions.transactions[transaction->app_id] = {transaction->app_id, transaction->version,
                                                         context.clock().NowMs()};
    reads.app_ids.insert(transaction->app_id);
  }
  reads.exact_version = reads.exact_version || options.if_version;
  if (!changes.empty())
    changes.user_metadata.insert(options.commit_metadata.begin(), options.commit_metadata.end());
  return outcome;
}

Result<WriteReport> CommitOutcome(const Context& context, TableLog& log, const SnapshotPtr& base,
                                  Outcome outcome, std::optional<int64_t> deadline_ms) {
  if (outcome.changes.empty()) return outcome.report;
  ARROW_ASSIGN_OR_RAISE(outcome.report.version,
                        Commit(context, log, base, std::move(outcome.changes), outcome.reads,
                               StampFeatures, deadline_ms));
  return outcome.report;
}

Result<WriteReport> AutoCommit::Run(const Context& context, const CommitOptions& options,
                                    Patience patience, const Attempt& attempt) {
  std::optional<int64_t> deadline_ms;
  for (int failures = 0;; ++failures) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, Current(context));
    last_run_ms_ = context.clock().NowMs();
    ARROW_ASSIGN_OR_RAISE(Outcome outcome, AttemptWith(context, base, options, attempt));
    if (!deadline_ms)
      deadline_ms =
          patience == Patience::kEndless ? INT64_MAX : context.clock().NowMs() + kCommitTimeoutMs;
    Result<WriteReport> report =
        CommitOutcome(context, log_, base, std::move(outcome), deadline_ms);
    if (!Is(report.status(), ErrorCode::kConflict) || options.if_version ||
        patience == Patience::kNone || context.clock().NowMs() > deadline_ms)
      return report;
    context.BackOff(failures);
  }
}

bool AutoCommit::CanGuess(const Context& context) {
  constexpr int64_t kRecentMs = 10'000;
  return location().is_remote() && last_run_ms_ > context.clock().NowMs() - kRecentMs &&
         log_.Known();
}

std::optional<Result<WriteReport>> AutoCommit::RunOnGuess(const Context& context,
                                                          const CommitOptions& options,
                                                          const Attempt& attempt) {
  const SnapshotPtr base = log_.Known();
  last_run_ms_ = context.clock().NowMs();
  Result<Outcome> outcome = AttemptWith(context, base, options, attempt);
  if (!outcome.ok() || outcome->changes.empty()) return std::nullopt;
  Result<WriteReport> report = CommitOutcome(context, log_, base, std::move(*outcome));
  if (Is(report.status(), ErrorCode::kConflict)) return std::nullopt;
  return report;
}

Result<int64_t> CommitMarker(const Context& context, Session& session, ChangeSet record) {
  record.is_marker = true;
  record.data_change = false;
  ARROW_ASSIGN_OR_RAISE(const WriteReport report,
                        session.Run(context, {}, Patience::kToDeadline,
                                    [&](const SnapshotPtr& base) -> Result<Outcome> {
                                      ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
                                      return Outcome{record};
                                    }));
  return report.version;
}

}  // namespace ebro
