#include "ebro/table.h"

#include "api/table_state.h"
#include "log/clean_up.h"
#include "log/commit_range.h"
#include "log/history.h"
#include "ops/alter.h"
#include "ops/commit_files.h"
#include "ops/write.h"
#include "protocol/features.h"
#include "scan/change_feed.h"
#include "scan/file_lister.h"
#include "scan/scanner.h"
#include "upkeep/optimize.h"

namespace ebro {

Result<DeltaTable> DeltaTable::Open(const std::string& path, const OpenOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto state, State::Connect(path, options.connection, options.stop));
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, state->Run(options.stop, [&](const Context& context) {
    return state->Resolve(context, options.as_of);
  }));
  if (!std::holds_alternative<Latest>(options.as_of)) state->Pin(std::move(snapshot));
  return DeltaTable(state);
}

Result<DeltaTable> DeltaTable::Create(const std::string& path, const SchemaPtr& schema,
                                      WritePlan plan, const Connection& connection,
                                      const StopToken& stop) {
  if (plan.mode == WriteMode::kAppend) plan.mode = WriteMode::kError;
  if ((plan.mode != WriteMode::kError && plan.mode != WriteMode::kIgnore) || plan.dry_run) {
    return Error(ErrorCode::kInvalidArgument,
                 "creating a table never overwrites one, and has no dry run");
  }
  ARROW_ASSIGN_OR_RAISE(const auto state,
                        State::Connect(path, connection, stop, /*may_create=*/true));
  ARROW_RETURN_NOT_OK(state->Change(stop, [&](const Context& context, Session& session) {
    return RunWrite(context, session, schema, nullptr, plan);
  }));
  return DeltaTable(state);
}

Result<DeltaTable> DeltaTable::Pin(const StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, state().Run(stop, [&](const Context& context) {
    return state().Resolve(context, {});
  }));
  const std::shared_ptr<State> pinned = state().Share();
  pinned->Pin(std::move(snapshot));
  return DeltaTable(pinned);
}

Result<std::vector<HistoryEntry>> DeltaTable::History(std::optional<int64_t> limit,
                                                      const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) -> Result<std::vector<HistoryEntry>> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, state().Resolve(context, {}));
    return ReadHistory(context, *snapshot, limit);
  });
}

Result<std::shared_ptr<arrow::RecordBatchReader>> DeltaTable::ScanChanges(
    const FeedOptions& options) const {
  return state().Run(
      options.stop,
      [&](const Context& context) -> Result<std::shared_ptr<arrow::RecordBatchReader>> {
        ARROW_RETURN_NOT_OK(CheckBatchSize(options.batch_size));
        ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, state().Resolve(context, {}));
        ARROW_ASSIGN_OR_RAISE(std::vector<ScanPlan> plans,
                              PlanChangeFeed(context, state().log(), latest, options));
        plans[0].batch_size = options.batch_size;
        return MakeScanner(context, std::move(plans));
      });
}

Result<std::vector<std::string>> DeltaTable::AddedFiles(const CommitRange& range,
                                                        const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) -> Result<std::vector<std::string>> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, state().Resolve(context, {}));
    ARROW_ASSIGN_OR_RAISE(const auto commits, ReadCommitRange(context, *latest, range));
    std::vector<std::string> names;
    for (const LoggedCommit& commit : commits) {
      for (const DataFile& file : commit.adds)
        names.push_back(latest->location().NameOf(file.path));
    }
    return names;
  });
}

Result<std::shared_ptr<arrow::RecordBatchReader>> DeltaTable::ListFiles(const Query& query) const {
  return state().Run(
      query.stop, [&](const Context& context) -> Result<std::shared_ptr<arrow::RecordBatchReader>> {
        ARROW_ASSIGN_OR_RAISE(ScanPlan plan, state().Plan(context, query, Detail::kLayout));
        return MakeFileLister(context, std::move(plan));
      });
}

Result<WriteReport> DeltaTable::CommitFiles(const std::vector<WrittenFile>& files,
                                            const CommitOptions& options,
                                            const StopToken& stop) const {
  return state().Change(stop, [&](const Context& context, Session& session) {
    return RunCommitFiles(context, session, files, options);
  });
}

Result<WriteReport> DeltaTable::Alter(const std::vector<Alteration>& alterations,
                                      std::optional<int64_t> if_version,
                                      const StopToken& stop) const {
  return state().Change(stop, [&](const Context& context, Session& session) {
    return RunAlter(context, session, alterations, if_version);
  });
}

Result<int64_t> DeltaTable::Checkpoint(const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) -> Result<int64_t> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, log.Latest(context));
    ARROW_RETURN_NOT_OK(CheckWritable(*snapshot->table()));
    if (snapshot->segment().checkpoint_version() != snapshot->version())
      ARROW_RETURN_NOT_OK(CheckpointAndClean(context, snapshot));
    return snapshot->version();
  });
}

Result<Transaction> DeltaTable::Begin(const CommitOptions& options, const StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto transaction_state, state().Run(stop, [&](const Context& context) {
    return state().Begin(context, options);
  }));
  return Transaction(std::move(transaction_state));
}

Result<WriteReport> Transaction::Commit(const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) {
    Result<WriteReport> report = state().pending().Commit(context);
    if (report.ok()) AutoCompact(context, state().log(), *report);
    return report;
  });
}

void Transaction::Rollback() const { state().pending().Abandon(); }

Result<WriteReport> Write(const std::string& path, const Data& data, const WritePlan& plan,
                          const Connection& connection, const StopToken& stop) {
  // A handle that has seen no table is the only kind whose write may create one.
  ARROW_ASSIGN_OR_RAISE(auto state,
                        DeltaTable::State::Connect(path, connection, stop, /*may_create=*/true));
  return DeltaTable(std::move(state)).Write(data, plan, stop);
}

}  // namespace ebro
