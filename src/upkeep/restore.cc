#include "upkeep/restore.h"

#include <algorithm>

#include <absl/strings/numbers.h>

#include "features/row_tracking.h"
#include "log/history.h"
#include "ops/schema_evolution.h"
#include "protocol/features.h"
#include "scan/changed_rows.h"
#include "scan/scanner.h"
#include "txn/state_files.h"
#include "upkeep/file_swap.h"
#include "upkeep/past_definition.h"
#include "upkeep/unfinished_vacuums.h"

namespace ebro {
namespace {

std::set<std::string> NamesOf(const Location& table, const std::vector<DataFile>& files) {
  std::set<std::string> names;
  for (const DataFile& file : files) names.insert(table.NameOf(file.path));
  return names;
}

/// The rows that `files` show and `others` do not. Only a file that is in both is opened, so one
/// that leaves may be missing already.
Result<int64_t> CountOwnRows(const Context& context, const Snapshot& snapshot,
                             const std::vector<DataFile>& files,
                             const std::vector<DataFile>& others) {
  const Location& table = snapshot.location();
  const std::set<std::string> shared = NamesOf(table, others);
  std::vector<DataFile> unclear;
  int64_t rows = 0;
  for (const DataFile& file : files) {
    const std::optional<int64_t> records = file.CountRecords();
    if (records && (shared.empty() || !shared.contains(table.NameOf(file.path)))) {
      rows += *records - file.masked_rows();
    } else {
      unclear.push_back(file);
    }
  }
  if (unclear.empty()) return rows;
  ARROW_ASSIGN_OR_RAISE(ChangedRows changed,
                        ChangedRows::Of(table, snapshot.table(), unclear, others));
  const Result<int64_t> more = CountRows(context, std::move(changed.inserted));
  if (Is(more.status(), ErrorCode::kFileNotFound)) return rows;
  return more.Map([&](int64_t count) { return rows + count; });
}

/// A file keeps the row ids that it has got since. The commit gives new ones to the files that
/// have none, and must know how many.
Status KeepRowIds(const Context& context, const Location& table, FileSwap& swap) {
  std::map<std::string, const DataFile*> leaving;
  for (const DataFile& file : swap.leaving) leaving[table.NameOf(file.path)] = &file;
  for (DataFile& file : swap.coming) {
    const auto same = leaving.find(table.NameOf(file.path));
    if (file.base_row_id || same == leaving.end()) continue;
    file.base_row_id = same->second->base_row_id;
    file.default_row_commit_version = same->second->default_row_commit_version;
  }
  return CountRecords(context, table, swap.coming);
}

/// One attempt at going back to the files of `past`.
class Rewind {
 public:
  Rewind(const Context& context, const Snapshot& base, const Snapshot& past, FileSwap swap)
      : context_(context),
        base_(base),
        past_(past),
        swap_(std::move(swap)),
        coming_(NamesOf(base.location(), swap_.coming)) {}

  /// Calls `visit` for each commit since.
  Status ReadLog(Adds adds, const std::function<Status(const LoggedCommit&)>& visit) {
    return VisitAllCommits(
        context_, base_, past_.version() + 1, base_.version(),
        [&](const LoggedCommit& commit) {
          vacuums_.Follow(commit, [&](const DataFile& file) {
            return coming_.contains(base_.location().NameOf(file.path));
          });
          return visit(commit);
        },
        adds);
  }

  void Discard(const LoggedCommit& commit) {
    report_.discarded.push_back(ToHistoryEntry(commit.version, commit.timestamp_ms, commit.info));
  }

  void TakeBack(const std::string& app_id) {
    const auto version_in = [&](const Snapshot& snapshot) {
      const auto found = snapshot.actions().transactions.find(app_id);
      return found == snapshot.actions().transactions.end() ? -1 : found->second.version;
    };
    if (version_in(past_) == version_in(base_)) return;
    changes.actions.transactions[app_id] = {app_id, version_in(past_), context_.clock().NowMs()};
    if (!app_id.starts_with(kStatePrefix)) report_.app_transactions[app_id] = version_in(past_);
  }

  Result<Outcome> Finish(RestoreReport& report) {
    ARROW_RETURN_NOT_OK(CheckPresent(context_, base_.location(), swap_.coming));
    std::vector<DataFile> state;
    for (const auto& [name, number] : StateFilesOf(changes.actions)) {
      if (number != kNoStateFile) state.push_back({StatePath(number)});
    }
    ARROW_RETURN_NOT_OK(CheckPresent(context_, base_.location(), state));
    ARROW_RETURN_NOT_OK(vacuums_.Check(context_));
    Outcome outcome{.reads = {.exact_version = true}};
    if (changes.data_change) {
      ARROW_ASSIGN_OR_RAISE(outcome.report.rows_inserted,
                            CountOwnRows(context_, past_, swap_.coming, swap_.leaving));
      ARROW_ASSIGN_OR_RAISE(outcome.report.rows_deleted,
                            CountOwnRows(context_, base_, swap_.leaving, swap_.coming));
    }
    changes.metrics = {{"numRestoredFiles", std::ssize(swap_.coming)},
                       {"restoredFilesSize", SumSizes(swap_.coming)},
                       {"numRemovedFiles", std::ssize(swap_.leaving)},
                       {"removedFilesSize", SumSizes(swap_.leaving)}};
    changes.adds = std::move(swap_.coming);
    changes.removes = std::move(swap_.leaving);
    if (changes.empty()) report_.discarded.clear();
    outcome.changes = std::move(changes);
    std::ranges::reverse(report_.discarded);
    report = std::move(report_);
    return outcome;
  }

  ChangeSet changes;

 private:
  const Context& context_;
  const Snapshot& base_;
  const Snapshot& past_;
  FileSwap swap_;
  const std::set<std::string> coming_;
  UnfinishedVacuums vacuums_;
  RestoreReport report_;
};

Result<Outcome> Restore(const Context& context, const Snapshot& base, const Snapshot& past,
                        RestoreReport& report) {
  ARROW_ASSIGN_OR_RAISE(FileSwap swap, FileSwap::Between(context, base, past));
  if (Supports(base.table()->protocol, "rowTracking"))
    ARROW_RETURN_NOT_OK(KeepRowIds(context, base.location(), swap));
  IdentityRanges marks;
  Rewind rewind(context, base, past, std::move(swap));
  ARROW_RETURN_NOT_OK(rewind.ReadLog(Adds::kSkipped, [&](const LoggedCommit& commit) {
    rewind.Discard(commit);
    if (commit.actions.metadata) marks.Note(*commit.actions.metadata);
    return Status::OK();
  }));
  ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, RestoredDefinition(context, base, past, marks));
  for (const Snapshot* snapshot : {&base, &past}) {
    for (const auto& [app_id, transaction] : snapshot->actions().transactions)
      rewind.TakeBack(app_id);
  }
  Redefine(&base, *table, table->metadata, rewind.changes);
  rewind.changes.operation = "RESTORE";
  rewind.changes.parameters = {{"version", std::to_string(past.version())}};
  ARROW_ASSIGN_OR_RAISE(Outcome outcome, rewind.Finish(report));
  outcome.report.schema_changes = DescribeSchemaChanges(base.table().get(), *table);
  return outcome;
}

/// A restore brings rows back in the files that they were once in, which may be others than the
/// ones that a revert would add for them.
bool MayBringBackRowsFrom(const LoggedCommit& commit, int64_t up_to_version) {
  if (commit.info["operation"].string() != "RESTORE" || commit.adds.empty()) return false;
  int64_t target = 0;
  return !absl::SimpleAtoi(commit.info["operationParameters"]["version"].text(), &target) ||
         target <= up_to_version;
}

/// Whether it may have added rows because it did not find them, or in the place of others. A plain
/// append has not: it would have added the same to any table.
bool MayFillGaps(const LoggedCommit& commit) {
  const std::string operation = commit.info["operation"].text();
  if (commit.adds.empty() || operation == "DELETE" || operation == "UPDATE" ||
      operation == "REVERT" || operation == "RESTORE")
    return false;
  const Json metrics = commit.info["operationMetrics"];
  if (operation == "MERGE") {
    return metrics["numTargetRowsInserted"].text() != "0" &&
           metrics["num_target_rows_inserted"].text() != "0";
  }
  return commit.info["isBlindAppend"].text() == "false" ||
         commit.info["operationParameters"]["mode"].text() == "Overwrite";
}

/// `before` and `after` are the versions on either side of the commit.
Result<Outcome> Revert(const Context& context, const Snapshot& base, const Snapshot& before,
                       const Snapshot& after, RestoreReport& report) {
  const Location& table = base.location();
  ARROW_ASSIGN_OR_RAISE(FileSwap swap, FileSwap::Between(context, after, before));
  std::set<std::string> touched = NamesOf(table, swap.coming);
  touched.merge(NamesOf(table, swap.leaving));
  Rewind rewind(context, base, before, std::move(swap));
  TableActions own;  // What the commit set, and no later one has.
  bool took_rows = false;
  ARROW_RETURN_NOT_OK(rewind.ReadLog(Adds::kRead, [&](const LoggedCommit& commit) -> Status {
    const auto refuse = [&](std::string_view what) {
      return Error(ErrorCode::kConflict, "version {} cannot be reverted, as {} {}; restore instead",
                   after.version(),
                   commit.version == after.version()
                       ? "it"
                       : fmt::format("version {} ({})", commit.version,
                                     commit.info["operation"].string().value_or("no operation")),
                   what);
    };
    if (Redefines(commit.actions, *before.table())) return refuse("changed the table's definition");
    if (commit.version == after.version()) {
      own = commit.actions;
      took_rows = !commit.removes.empty();
      rewind.changes.data_change = took_rows || !commit.adds.empty();
      rewind.Discard(commit);
      return Status::OK();
    }
    if (MayBringBackRowsFrom(commit, before.version())) return refuse("went back to before it");
    for (const auto* files : {&commit.adds, &commit.removes, &commit.moved_in, &commit.moved_out}) {
      for (const DataFile& file : *files) {
        if (touched.contains(table.NameOf(file.path))) return refuse("changed the same files");
      }
    }
    if (took_rows && MayFillGaps(commit)) return refuse("may have added its rows again");
    for (const auto& [app_id, later] : commit.actions.transactions) own.transactions.erase(app_id);
    for (const auto& [name, later] : commit.actions.domains) own.domains.erase(name);
    return Status::OK();
  }));
  for (const auto& [app_id, transaction] : own.transactions) rewind.TakeBack(app_id);
  for (const auto& [name, domain] : own.domains) {
    if (name.starts_with("delta.")) continue;
    const auto old = before.actions().domains.find(name);
    rewind.changes.actions.domains[name] = old != before.actions().domains.end()
                                               ? old->second
                                               : DomainMetadata{name, domain.configuration, true};
  }
  rewind.changes.operation = "REVERT";
  rewind.changes.parameters = {{"version", std::to_string(after.version())}};
  return rewind.Finish(report);
}

Result<RestoreReport> Run(
    const Context& context, TableLog& log, const CommitOptions& options, Patience patience,
    const std::function<Result<Outcome>(const Snapshot&, RestoreReport&)>& attempt) {
  RestoreReport report;
  ARROW_ASSIGN_OR_RAISE(static_cast<WriteReport&>(report),
                        AutoCommit(log).Run(context, options, patience,
                                            [&](const SnapshotPtr& base) -> Result<Outcome> {
                                              ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
                                              return attempt(*base, report);
                                            }));
  report.dry_run = options.dry_run;
  return report;
}

}  // namespace

Result<RestoreReport> RunRestore(const Context& context, TableLog& log, const AsOf& as_of,
                                 const CommitOptions& options) {
  if (std::holds_alternative<Latest>(as_of))
    return Error(ErrorCode::kInvalidArgument, "a restore needs a version or a time");
  return Run(context, log, options, Patience::kNone,
             [&](const Snapshot& base, RestoreReport& report) -> Result<Outcome> {
               const auto* time = std::get_if<Timestamp>(&as_of);
               ARROW_ASSIGN_OR_RAISE(const int64_t version,
                                     time != nullptr ? VersionAt(base, *time, /*may_be_later=*/true)
                                                     : std::get<int64_t>(as_of));
               ARROW_ASSIGN_OR_RAISE(const SnapshotPtr past, log.At(context, version));
               return Restore(context, base, *past, report);
             });
}

Result<RestoreReport> RunRevert(const Context& context, TableLog& log, int64_t version,
                                const CommitOptions& options) {
  if (version == 0)
    return Error(ErrorCode::kConflict, "version 0 cannot be reverted, as it made the table");
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr after, log.At(context, version));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr before, log.At(context, version - 1));
  return Run(context, log, options, Patience::kToDeadline,
             [&](const Snapshot& base, RestoreReport& report) {
               return Revert(context, base, *before, *after, report);
             });
}

}  // namespace ebro
